"""Connecting a training script's flags to the training loop."""

from typing import Any

from tts_core.base.distributed import World
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.tasks.config import TaskFlags
from tts_core.train.loop import train
from tts_core.train.task import Task


def train_rank(flags: TaskFlags, world: World) -> None:
    train_task(flags.task(world), flags, world)


def train_task(task: Task[Any], flags: TaskFlags, world: World) -> None:
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)
