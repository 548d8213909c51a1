"""Small tasks on real Lhotse cuts. Also a script, for the tests that need real processes."""

import os
import signal
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from lhotse import MonoCut
from torch import nn

from tts_core.base.errors import UserError
from tts_core.base.flags import parse_flags
from tts_core.checkpoint.bundle import Blueprint
from tts_core.data.config import DataConfig
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.runtime.config import LaunchConfig
from tts_core.runtime.distributed import World, launch
from tts_core.train.config import OptimConfig, TrainConfig
from tts_core.train.loop import train
from tts_core.train.task import Loss, Metric, Role, Task


@dataclass(frozen=True)
class Flags:
    train: TrainConfig = field(default_factory=lambda: TrainConfig(max_steps=12, tensorboard=False, average_period=2))
    data: DataConfig = field(default_factory=lambda: DataConfig(max_duration=None, max_cuts=4, num_workers=0))
    optim: OptimConfig = field(default_factory=lambda: OptimConfig(base_lr=0.01, warmup_steps=2))
    launch: LaunchConfig = field(default_factory=LaunchConfig)
    num_cuts: int = 24
    num_valid: int = 5
    width: int = 8
    random: bool = True
    gan: bool = False
    nan_cut: str = ""
    unreadable_cut: str = ""
    signal_at: int = -1
    """The step at which the last rank sends itself SIGUSR1."""


class Batch(NamedTuple):
    x: torch.Tensor
    y: torch.Tensor


def cuts(count):
    return [MonoCut(f"cut-{number}", 0, 1 + number % 5, 0) for number in range(count)]


@dataclass(frozen=True)
class Collate:
    nan_cut: str = ""
    unreadable_cut: str = ""

    def __call__(self, cuts):
        rows = []
        for cut in cuts:
            if cut.id == self.unreadable_cut:
                raise UserError(f"cannot read {cut.id}")
            number = int(cut.id.split("_")[0].removeprefix("cut-"))
            row = torch.randn(4, generator=torch.Generator().manual_seed(number))
            rows.append(row * torch.nan if self.nan_cut in (cut.id, "all") else row)
        x = torch.stack(rows)
        return Batch(x, x.flip(-1).sin())


class Toy(Task):
    def __init__(self, flags, world):
        torch.manual_seed(0)
        self.flags, self.world, self.seen, self.weights = flags, world, [], []
        width = flags.width
        self.model = nn.Sequential(nn.Linear(4, width), nn.Tanh(), nn.Dropout(0.2 * flags.random), nn.Linear(width, 4))
        self.roles = {"model": Role(self.model, flags.optim, [self.model], [self.model[0].weight])}
        if flags.gan:
            self.critic = nn.Linear(4, 1)
            self.roles["discriminator"] = Role(self.critic, flags.optim)
        self.blueprint = Blueprint({"kind": "toy", "architecture": {"width": width}}, {})

    def losses(self, nets, batch, step):
        self.seen.append(batch)
        self.weights.append((step, self.model[0].weight.detach().clone()))
        if step == self.flags.signal_at and self.world.rank == self.world.size - 1:
            os.kill(os.getpid(), signal.SIGUSR1)
        output = nets["model"](batch.x)
        loss = (output - batch.y).float().square().mean()
        if self.flags.gan:
            real, fake = nets["discriminator"](torch.cat([batch.y, output.detach()])).chunk(2)
            yield Loss("discriminator", (real - 1).square().mean() + fake.square().mean(), {})
            self.critic.requires_grad_(False)
            loss = loss + (self.critic(output) - 1).square().mean()
            self.critic.requires_grad_(True)
        yield Loss("model", loss, {"loss": Metric(loss * len(batch.x), len(batch.x))})

    def evaluate(self, batch):
        return {"loss": Metric((self.model(batch.x) - batch.y).square().mean(dim=1).sum(), len(batch.x))}


def main(flags, world=None, loader=TrainLoader):
    world = world or World()
    task, collate = Toy(flags, world), Collate(flags.nan_cut, flags.unreadable_cut)
    train_data = loader(cuts(flags.num_cuts), collate, flags.data)
    train(task, train_data, ValidLoader(cuts(flags.num_valid), Collate(), flags.data), flags.train, world, flags)
    return task


def flags_of(exp_dir, args=""):
    return parse_flags(Flags, Flags(), ["--exp-dir", str(exp_dir), *args.split()])


def run(exp_dir, args="", **options):
    return main(flags_of(exp_dir, args), **options)


if __name__ == "__main__":
    flags = parse_flags(Flags, Flags())
    launch(main, flags, flags.launch)
