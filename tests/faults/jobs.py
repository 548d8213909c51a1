"""Real training jobs, of a single-loss task and of a GAN, in processes of their own into which faults are put."""

import multiprocessing
import os
import resource
import signal
import socket
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from tests import tiny_codec
from tts_core.config import parse_flags
from tts_core.data.config import DataConfig
from tts_core.distributed import launch
from tts_core.tasks.codec.task import CodecTask
from tts_core.tasks.f5.config import F5Config, F5Flags
from tts_core.tasks.f5.task import F5Task
from tts_core.tasks.run import train_task

# Forked from a process that has done the imports, a job starts in a moment rather than in seconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "torch._dynamo"])
TIMEOUT_S = 180

F5_DEFAULTS = F5Flags(
    model=F5Config("tiny", "padded", decoder_dim=32, nhead=2, num_decoder_layers=1),
    data=DataConfig(max_duration=None, max_cuts=2, num_workers=0),
    train=tiny_codec.DEFAULTS.train,
)


@dataclass(frozen=True)
class Fault:
    kind: str
    step: int = 0
    amount: float = 0

    def strike(self, batch):
        match self.kind:
            case "kill":
                threading.Timer(self.amount, _kill).start()
            case "kill in a save":  # when the file reaches `amount` bytes
                signal.signal(signal.SIGXFSZ, _kill)
                resource.setrlimit(resource.RLIMIT_FSIZE, (self.amount, self.amount))
            case "full disk":
                resource.setrlimit(resource.RLIMIT_FSIZE, (self.amount, self.amount))
            case "nan":
                batch[0].fill_(torch.nan)
            case "out of memory":
                torch.empty(2**60, dtype=torch.uint8)
            case "stall":
                print("stalled", flush=True)
                time.sleep(TIMEOUT_S)


def _kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def _train(job, world):
    task = (CodecTask if job.gan else F5Task)(flags := job.flags(), world)
    sound, fault = task.losses, job.fault if world.rank == world.size - 1 else None

    def losses(nets, batch, step):
        nonlocal fault
        if fault and step >= fault.step:
            fault, _ = None, fault.strike(batch)
        return sound(nets, batch, step)

    task.losses = losses
    train_task(task, flags, world)


def redirect(output):
    file = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(file, 1)
    os.dup2(file, 2)
    torch.set_num_threads(1)


def _rank(job, rank, size, port):
    redirect(job.output_path(rank))
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    launch(_train, job, job.flags().launch)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def finish(processes):
    """The exit statuses. A process that hangs gives None."""
    for process in processes:
        process.join(TIMEOUT_S)
    statuses = [process.exitcode for process in processes]
    for process in processes:
        process.kill()
    return statuses


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass(frozen=True)
class Job:
    gan: bool
    manifest_dir: Path
    exp_dir: Path
    args: str = ""
    fault: Fault | None = None
    """Strikes the last rank."""

    def but(self, args="", fault=None, **changes):
        return replace(self, args=f"{self.args} {args}", fault=fault, **changes)

    def flags(self):
        defaults = tiny_codec.DEFAULTS if self.gan else F5_DEFAULTS
        folders = ["--manifest-dir", str(self.manifest_dir), "--exp-dir", str(self.exp_dir)]
        return parse_flags(type(defaults), defaults, [*folders, "--device", "cpu", *self.args.split()])

    def output_path(self, rank):
        return self.exp_dir.with_name(f"{self.exp_dir.name}-{rank}.out")

    def output(self, rank=0):
        return self.output_path(rank).read_text() if self.output_path(rank).exists() else ""

    def start(self, size=1):
        """With no launcher above the ranks, so that nothing but their own code can end them."""
        port = free_port()
        return [self.start_rank(rank, size, port) for rank in range(size)]

    def start_rank(self, rank, size, port):
        process = PROCESSES.Process(target=_rank, args=(self, rank, size, port))
        process.start()
        return process

    def run(self, size=1):
        return finish(self.start(size))
