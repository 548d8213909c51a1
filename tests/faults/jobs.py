"""Real training jobs, of a single-loss task and of a GAN, in processes of their own into which faults are put."""

import os
import resource
import signal
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from tests import ranks, tiny_codec
from tests.tiny_gan import few_discriminators
from tts_core.base.flags import parse_flags
from tts_core.data.config import DataConfig
from tts_core.tasks.codec.task import CodecTask
from tts_core.tasks.f5.config import F5Config
from tts_core.tasks.f5.task import F5Task
from tts_core.tasks.flags import F5Flags
from tts_core.tasks.run import train_task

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
                time.sleep(ranks.TIMEOUT_S)


def _kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)


@few_discriminators()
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

    def start(self, size=1, **options):
        return ranks.start(_train, self, size, output=self.exp_dir, **options)

    def run(self, size=1):
        return ranks.finish(self.start(size))
