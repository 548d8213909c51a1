"""The defaults of the custom recipe."""

import pytest

from tts_core.audio.config import MELS
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.data.pitch import with_pitch
from tts_core.recipe import VOICE_DEFAULTS, VoiceFlags, parse_flags, voice_defaults_for


@pytest.fixture
def plan(tone_data, tmp_path):
    def parse(*args, pitch_labels=True):
        for split in SPLITS:
            cuts = list(read_cuts(manifest_path(tone_data / "fbank", split)))[:2]
            cuts = [with_pitch(cut, MELS["vocos"]) if pitch_labels else cut for cut in cuts]
            write_cuts(manifest_path(tmp_path, split), cuts)
        args = ["--manifest-dir", str(tmp_path), "--device", "cpu", *args]
        return parse_flags(VoiceFlags, VOICE_DEFAULTS, args, adapt=voice_defaults_for)

    return parse


@pytest.mark.parametrize(
    ("args", "steps", "minutes"),
    [("", 6000, 21), ("--max-minutes 90", None, 90), ("--max-minutes 35", None, 35), ("--max-steps 9000", 9000, None)],
)
def test_a_length_that_the_user_gives_is_the_only_limit(plan, args, steps, minutes):
    flags = plan(*args.split())
    assert (flags.train.max_steps, flags.train.max_minutes) == (steps, minutes)
    assert flags.model.pitch_conditioning and flags.optim.optimizer == "muon"


@pytest.mark.parametrize(("args", "pitch_labels"), [("", False), ("--pitch-conditioning False", True)])
def test_without_pitch_the_defaults_are_those_of_the_first_release(plan, caplog, args, pitch_labels):
    flags = plan(*args.split(), pitch_labels=pitch_labels)
    assert (flags.model.size, flags.model.pitch_conditioning) == ("tiny", False)
    assert (flags.optim.optimizer, flags.optim.base_lr, flags.optim.warmup_steps) == ("adamw", 3e-3, 60)
    assert (flags.train.max_steps, flags.train.max_minutes) == (3000, None)
    assert ("has no pitch labels" in caplog.text) == (not pitch_labels)
