"""The defaults of the custom recipe."""

import pytest

from tts_core.audio.config import MELS
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.data.pitch import with_pitch
from tts_core.pretrained.shipped import BASE
from tts_core.recipe import VOICE_DEFAULTS, VoiceFlags, parse_flags, takes_pitch, voice_defaults_for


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
    assert takes_pitch(flags) and flags.optim.optimizer == "muon"


@pytest.mark.parametrize(("args", "pitch_labels"), [("", False), ("--pitch-conditioning False", True)])
def test_going_without_pitch_changes_nothing_else(plan, args, pitch_labels):
    usual, flags = plan(), plan(*args.split(), pitch_labels=pitch_labels)
    assert (flags.model.size, flags.optim, flags.train) == (usual.model.size, usual.optim, usual.train)
    assert not takes_pitch(flags)


@pytest.mark.parametrize(
    ("args", "steps", "minutes"),
    [
        ("", 300, 1.5),
        ("--device cuda", 300, None),
        ("--max-minutes 35", None, 35),
        ("--max-steps 9000", 9000, None),
    ],
)
def test_the_base_gets_a_short_schedule_unless_the_user_gives_a_length(plan, args, steps, minutes):
    flags = plan("--pretrained-model-path", str(BASE), *args.split())
    assert (flags.train.max_steps, flags.train.max_minutes, flags.optim.optimizer) == (steps, minutes, "muon")


def test_a_model_without_speaker_vectors_is_fine_tuned_with_adamw(plan, tone_bundles, caplog):
    flags = plan("--pretrained-model-path", str(tone_bundles["aligned"]), "--nhead", "2", "--decoder-dim", "64")
    assert (flags.optim.optimizer, flags.optim.base_lr, flags.train.max_steps) == ("adamw", 2e-3, 3000)
    assert "so --decoder-dim 64 cannot apply" in caplog.text
