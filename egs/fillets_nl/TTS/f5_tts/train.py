"""Train F5 on the two fish, with the defaults that the custom recipe would choose for them."""

from tts_core.recipe import VOICE_DEFAULTS, VoiceFlags, parse_flags, run_training, voice_defaults_for

if __name__ == "__main__":
    run_training(parse_flags(VoiceFlags, VOICE_DEFAULTS, adapt=voice_defaults_for))
