"""Real processes on gloo."""

import os
import signal
import subprocess
import sys

import pytest
import torch

from tests.train import toy
from tts_core.checkpoint.store import load_checkpoint, newest_checkpoint
from tts_core.distributed import World
from tts_core.train.loop import INTERRUPTED

TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node", "2", "--local-addr", "127.0.0.1", "--standalone"]


def two_ranks(exp_dir, args, torchrun=False):
    script = [*TORCHRUN, toy.__file__] if torchrun else [toy.__file__, "--world-size", "2"]
    command = [sys.executable, *script, "--exp-dir", exp_dir, "--device", "cpu", *args.split()]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=180, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )


class Joined(toy.TrainLoader):
    """One process gets what two ranks would, as one batch."""

    def epoch(self, world, seed, epoch, start):
        shares = [toy.TrainLoader.epoch(self, World(rank, 2), seed, epoch, start) for rank in (0, 1)]
        for first, second in zip(*shares, strict=True):
            assert not set(first.cut_ids) & set(second.cut_ids)
            yield first._replace(batch=toy.Batch(*map(torch.cat, zip(first.batch, second.batch, strict=True))))


@pytest.mark.parametrize(("args", "torchrun"), [("", True), ("--gan True --accumulate-grad-steps 2", False)])
def test_two_ranks_equal_one_on_the_joined_batch(tmp_path, args, torchrun):
    args += " --random False --num-buckets 1 --max-steps 10"
    done = two_ranks(tmp_path / "two", args, torchrun)
    assert done.returncode == 0, done.stderr
    toy.run(tmp_path / "one", args, loader=Joined)
    two, one = (load_checkpoint(tmp_path / name / "best-valid-loss.pt") for name in ("two", "one"))
    assert two["batch_idx_train"] == 10
    for key in ("model", "model_avg", "best_valid_loss", *(["discriminator"] if "gan" in args else [])):
        torch.testing.assert_close(two[key], one[key], rtol=0, atol=1e-6)


def test_awkward_sizes_nan_and_a_signal_on_one_rank_do_not_hang(tmp_path):
    args = "--num-cuts 7 --num-valid 1 --max-cuts 1 --accumulate-grad-steps 3 --save-every-n 2 --valid-interval 2"
    done = two_ranks(tmp_path, f"{args} --nan-cut cut-3 --signal-at 6 --num-workers 1")
    assert done.returncode == INTERRUPTED, done.stderr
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
    done = two_ranks(tmp_path, "--unreadable-cut cut-10 --num-workers 1")
    assert done.returncode == 1
    assert "error: cannot read cut-10" in done.stderr
    assert "Traceback" not in done.stderr


def test_sigterm_to_the_trainer_and_its_workers_still_saves(tmp_path):
    args = [
        "--exp-dir",
        tmp_path,
        "--device",
        "cpu",
        "--num-workers",
        "2",
        "--num-cuts",
        "5000",
        "--max-steps",
        "1000000",
    ]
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
