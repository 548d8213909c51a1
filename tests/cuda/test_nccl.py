"""Two ranks on two cards. TTS_CORE_TEST_DEVICE=cpu rehearses it on gloo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests import ranks, tones
from tests.faults import script
from tts_core.checkpoint.store import newest_checkpoint

DEVICE = os.environ.get("TTS_CORE_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(DEVICE != "cpu" and torch.cuda.device_count() < 2, reason="it needs two cards")


def on_two_ranks(*args, status=0):
    command = list(map(str, [sys.executable, *args, "--world-size", 2, "--device", DEVICE]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], text=True, timeout=ranks.TIMEOUT_S, **pipes)
    assert done.returncode == status, done.stdout
    return done.stdout


def weights(checkpoint):
    return torch.cat([weight.flatten().float().cpu() for weight in checkpoint["model"].values()])


def test_two_ranks_train_are_killed_resume_and_speak(tone_data, tmp_path):
    broken, unbroken = tmp_path / "broken", tmp_path / "unbroken"
    output = on_two_ranks(*script.training(tone_data, broken, kill_at=5), status=1)
    for rank in (0, 1):
        assert ("with cpu and gloo" if DEVICE == "cpu" else f"with cuda:{rank} and nccl") in output
    saved = newest_checkpoint(broken)[1]
    assert 0 < saved["batch_idx_train"] < script.MAX_STEPS

    assert "Resuming" in on_two_ranks(*script.training(tone_data, broken))
    on_two_ranks(*script.training(tone_data, unbroken))
    ours, theirs = (newest_checkpoint(folder)[1] for folder in (broken, unbroken))
    assert ours["batch_idx_train"] == theirs["batch_idx_train"] == script.MAX_STEPS
    # Some CUDA kernels add in no fixed order, so the runs may differ by a share of what the resumed updates changed.
    change = (weights(theirs) - weights(saved)).norm()
    assert change > 0
    assert (weights(ours) - weights(theirs)).norm() <= (0 if DEVICE == "cpu" else 0.1) * change

    tones.command("export", "--exp-dir", broken)
    on_two_ranks(Path(sys.executable).with_name("tts-core"), *script.speaking(tone_data, broken, tmp_path / "speech"))
    script.assert_both_ranks_spoke(tmp_path / "speech")
