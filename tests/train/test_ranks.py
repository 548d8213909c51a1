"""Real processes on gloo."""

import os
import signal
import subprocess
import sys

import pytest
import torch

from tests import ranks
from tests.train import toy
from tts_core.checkpoint.store import load_checkpoint, newest_checkpoint
from tts_core.runtime.distributed import World
from tts_core.train.loop import INTERRUPTED


class Joined(toy.TrainLoader):
    """One process gets what two ranks would, as one batch."""

    def epochs(self, world, seed, first, start):
        for shares in zip(
            *(toy.TrainLoader.epochs(self, World(r, 2), seed, first, start) for r in (0, 1)), strict=True
        ):
            yield (joined(*pair) for pair in zip(*shares, strict=True))


def joined(first, second):
    assert not set(first.cut_ids) & set(second.cut_ids)
    return first._replace(batch=toy.Batch(*map(torch.cat, zip(first.batch, second.batch, strict=True))))


@pytest.mark.parametrize("args", ["", "--gan True --accumulate-grad-steps 2"])
def test_two_ranks_equal_one_on_the_joined_batch(tmp_path, args):
    args += " --random False --num-buckets 1 --max-steps 10"
    assert ranks.finish(ranks.start(toy.main, toy.flags_of(tmp_path / "two", args))) == [0, 0]
    toy.run(tmp_path / "one", args, loader=Joined)
    two, one = (load_checkpoint(tmp_path / name / "best-valid-loss.pt") for name in ("two", "one"))
    assert two["batch_idx_train"] == 10
    for key in ("model", "model_avg", "best_valid_loss", *(["discriminator"] if "gan" in args else [])):
        torch.testing.assert_close(two[key], one[key], rtol=0, atol=1e-6)


def test_awkward_sizes_nan_and_a_signal_on_one_rank_do_not_hang(tmp_path):
    args = "--num-cuts 7 --num-valid 1 --max-cuts 1 --accumulate-grad-steps 3 --save-every-n 2 --valid-interval 2"
    script = [sys.executable, toy.__file__, "--exp-dir", tmp_path, "--device", "cpu", "--world-size", "2"]
    faults = "--nan-cut cut-3 --signal-at 6 --num-workers 1"
    assert subprocess.run([*script, *args.split(), *faults.split()], timeout=ranks.TIMEOUT_S).returncode == INTERRUPTED
    checkpoint = newest_checkpoint(tmp_path)[1]
    assert checkpoint["batch_idx_train"] == 7
    assert all(weight.isfinite().all() for weight in checkpoint["model"].values())
    logs = [(tmp_path / "log" / f"train-rank-{rank}.log").read_text() for rank in (0, 1)]
    skipped = [[line.split("skipped ")[1] for line in log.splitlines() if "skipped" in line] for log in logs]
    assert skipped[0]
    for first, second in zip(*skipped, strict=True):
        assert first.split(":")[0] == second.split(":")[0]
        assert "cut-3" in first + second


def test_a_file_that_one_rank_cannot_read_stops_both(tmp_path):
    flags = toy.flags_of(tmp_path, "--unreadable-cut cut-10 --num-workers 1")
    assert ranks.finish(ranks.start(toy.main, flags, output=tmp_path / "rank")) == [1, 1]
    for rank in (0, 1):
        output = (tmp_path / f"rank-{rank}.out").read_text()
        assert "error: cannot read cut-10" in output and "Traceback" not in output


def test_sigterm_to_the_trainer_and_its_workers_still_saves(tmp_path):
    args = ["--exp-dir", tmp_path, "--device=cpu", "--num-workers=2", "--num-cuts=5000", "--max-steps=1000000"]
    job = subprocess.Popen(
        [sys.executable, toy.__file__, *args], stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        assert any("Update 50," in line for line in job.stderr)
        os.killpg(job.pid, signal.SIGTERM)
        assert job.wait(timeout=120) == INTERRUPTED, job.stderr.read()
    finally:
        job.kill()
    assert newest_checkpoint(tmp_path)[1]["batch_idx_train"] >= 50
