"""The steps of tts-core train-cleaner."""

import random
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from lhotse.cut import Cut

from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.data.config import DataConfig
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.models.cleaner import CleanerArchitecture
from tts_core.runtime.devices import pick_device
from tts_core.runtime.distributed import World
from tts_core.specs.cleaner import CleanerSpec
from tts_core.tasks.cleaner.config import TrainCleanerFlags
from tts_core.tasks.cleaner.task import CleanerTask
from tts_core.train.config import OptimConfig, TrainConfig
from tts_core.train.loop import train

_BATCH_CUTS = 4  # so few that a CPU's cache holds them
_VALID_MINUTES = 2.0
_MIN_CUT_S = 2.0  # a shorter cut would leave most of its crop empty


def train_cleaner(flags: TrainCleanerFlags) -> None:
    data = DataConfig(flags.manifest_dir, max_duration=None, max_cuts=_BATCH_CUTS, num_buckets=1, num_workers=0)
    if not (cuts := _drawn(data, "train", flags.max_speech_minutes)):
        raise UserError(f"{flags.manifest_dir} has no training cuts with {_MIN_CUT_S:g} s of audio")
    valid_cuts = _drawn(data, "valid", _VALID_MINUTES) or cuts[:1]

    torch.manual_seed(flags.seed)
    optim = OptimConfig("muon", base_lr=4e-3, warmup_steps=flags.max_steps // 50 + 1, betas=(0.9, 0.98))
    task = CleanerTask(CleanerSpec(CleanerArchitecture(), MELS["vocos"]), optim)
    with TemporaryDirectory() as exp_dir:
        config = TrainConfig(
            Path(exp_dir),
            max_steps=flags.max_steps,
            dtype="float32",
            compile=False,
            seed=flags.seed,
            oom_check=False,
            save_every_n_epochs=flags.max_steps,
            average_period=0,
            log_interval=100,
            tensorboard=False,
        )
        loaders = TrainLoader(cuts, task.collate, data), ValidLoader(valid_cuts, task.collate, data)
        train(task, *loaders, config, World(device=pick_device(flags.device)))
    weights = {name: weight.half() for name, weight in task.model.state_dict().items()}
    write_bundle(flags.output_dir, Bundle(task.blueprint, weights, "the cleaner"))


def _drawn(data: DataConfig, split: str, minutes: float) -> list[Cut]:
    """Returns about so many minutes of the split, from all over it."""
    cuts = [cut for cut in data.cuts(split) if cut.has_recording and cut.duration >= _MIN_CUT_S]
    total_s, draw = sum(cut.duration for cut in cuts), random.Random(0)
    return [cut for cut in cuts if draw.random() * total_s < 60 * minutes]
