"""An F5 job as a script, for real launchers: python -m tests.faults.script KILL_AT DATA_DIR EXP_DIR [FLAGS...]

The last rank is killed in the update KILL_AT, unless that is 0. The functions give tests the commands to launch.
"""

import json
import socket
import sys
from pathlib import Path

import torch.distributed as dist

from tests.faults import jobs
from tts_core.runtime.distributed import launch

MAX_STEPS = 8


def training(data_dir, exp_dir, kill_at=0):
    """What follows `python` or torchrun's own flags."""
    return ["-m", __name__, kill_at, data_dir, exp_dir]


def job_of(data_dir, exp_dir, args=""):
    settings = f"--max-steps {MAX_STEPS} --save-every-n 2 --average-period 1 --tokens {data_dir / 'lang/tokens.txt'}"
    return jobs.Job(False, data_dir / "fbank", exp_dir, f"{settings} {args}")


def speaking(data_dir, exp_dir, output_dir):
    """What follows `tts-core`."""
    inputs = ["--model", exp_dir / "export", "--input", data_dir / "cuts/cuts_test.jsonl.gz"]
    return ["synthesize", *inputs, "--output-dir", output_dir, "--num-steps", 2, "--vocoder", "griffin-lim"]


def assert_both_ranks_spoke(output_dir):
    rows = [json.loads(line) for line in (output_dir / "results.jsonl").read_text().splitlines()]
    assert [row["status"] for row in rows] == ["ok"] * 3
    assert sorted(path.name for path in output_dir.glob(".journal/rank-*")) == ["rank-0.jsonl", "rank-1.jsonl"]


def _train(job, world):
    print(f"rank {world.rank} is on {socket.gethostname()}, with {world.device} and {dist.get_backend()}", flush=True)
    jobs._train(job, world)


if __name__ == "__main__":
    kill_at, data_dir, exp_dir, *flags = sys.argv[1:]
    job = job_of(Path(data_dir), Path(exp_dir), " ".join(flags))
    job = job.but(fault=jobs.Fault("kill", int(kill_at)) if int(kill_at) else None)
    launch(_train, job, job.flags().launch)
