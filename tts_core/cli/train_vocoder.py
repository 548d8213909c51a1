from tts_core.tasks.guided_fit.config import TrainVocoderFlags

Flags = TrainVocoderFlags


def run(flags: Flags) -> None:
    from tts_core.tasks.guided_fit.run import train_vocoder

    train_vocoder(flags)
    print(f"Wrote the vocoder to {flags.output_dir}")
