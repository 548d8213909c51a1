"""Connecting a training script's flags to the training loop."""

import logging
from dataclasses import replace
from typing import Any

from tts_core.base.flags import flag_values
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.data.features import mel_of_manifest
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.data.manifests import manifest_path
from tts_core.data.screening import Screening
from tts_core.runtime.distributed import World
from tts_core.tasks.config import TaskFlags
from tts_core.tasks.misfits import Misfits
from tts_core.train.loop import train
from tts_core.train.task import Task

_LEARN_FROM_TRANSCRIPTS = ("f5", "tacotron", "speech_lm")

log = logging.getLogger(__name__)


def train_rank(flags: TaskFlags, world: World) -> None:
    flags.train.check_end()
    with world.together():
        flags = _with_own_mels(flags)
    train_task(flags.task(world), flags, world)


def train_task(task: Task[Any], flags: TaskFlags, world: World) -> None:
    data = flags.data
    misfits = Misfits.beside(data) if task.blueprint.config.get("kind") in _LEARN_FROM_TRANSCRIPTS else Misfits()
    settings = f"{Bundle(task.blueprint, {}).digest()} {sorted(misfits.cuts)}"
    screening = Screening(task.collate, settings, data, flags.train.exp_dir / "log", world, misfits)
    with data.cuts("train").held() as train_cuts, data.cuts("valid").held() as valid_cuts:
        train_data = TrainLoader(screening.passed(train_cuts, "train"), task.collate, data, task.cropping)
        valid_data = ValidLoader(screening.passed(valid_cuts, "valid"), task.collate, data)
        train(task, train_data, valid_data, flags.train, world, flags)


def _with_own_mels(flags: TaskFlags) -> TaskFlags:
    """Points the flags at the kept manifests of the run's mel, if the corpus has since been prepared with another."""
    folder = flags.data.manifest_dir
    if flags.data.prefix or not any(folder.glob(manifest_path(folder, "train", "*").name)):
        return flags
    wanted = flag_values(flags).get("mel")
    if not wanted and (newest := newest_checkpoint(flags.train.exp_dir)):
        wanted = newest[1].get("blueprint", {}).get("config", {}).get("mel", {}).get("name")
    current = mel_of_manifest(manifest_path(folder, "train"))
    if not (wanted and current and current.name != wanted and manifest_path(folder, "train", wanted).is_file()):
        return flags
    log.info("%s has the %s mel now, and this run the %s mel: using --prefix %s", folder, current.name, wanted, wanted)
    return replace(flags, data=replace(flags.data, prefix=wanted))
