"""The steps of tts-core train-vocoder."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from lhotse.cut import Cut

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.checkpoint.weights import load_weights
from tts_core.data.config import DataConfig
from tts_core.data.features import stored_mel
from tts_core.data.loader import TrainLoader, ValidLoader
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.pretrained.vocoders import checked_for, read_vocoder
from tts_core.runtime.devices import pick_device
from tts_core.runtime.distributed import World
from tts_core.tasks.guided_fit.config import TrainVocoderFlags
from tts_core.tasks.guided_fit.task import GuidedFitTask
from tts_core.train.config import OptimConfig, TrainConfig
from tts_core.train.loop import train

_BATCH_CUTS = 12
_VALID_MINUTES = 3.0


def train_vocoder(flags: TrainVocoderFlags, num_steps: int, start: Path | None = None) -> None:
    """Trains a new vocoder, or goes on from the one in the folder `start`."""
    data = DataConfig(flags.manifest_dir, max_duration=None, max_cuts=_BATCH_CUTS, num_buckets=1, num_workers=0)
    cuts = list(_first_minutes(data, "train", flags.max_speech_minutes))
    if not cuts or not (mel := stored_mel(cuts[0])):
        raise UserError(f"{flags.manifest_dir} has no training cuts with audio and features: run tts-core features")
    valid_cuts = list(_first_minutes(data, "valid", _VALID_MINUTES)) or cuts[:1]

    torch.manual_seed(flags.seed)
    optim = OptimConfig(base_lr=1e-3 if start else 3e-3, warmup_steps=num_steps // 20 + 1, betas=(0.9, 0.98))
    task = _pretrained_task(start, mel, optim) if start else GuidedFitTask(mel, optim)
    with TemporaryDirectory() as exp_dir:  # training takes about two minutes, so it is redone and never resumed
        config = TrainConfig(
            Path(exp_dir),
            max_steps=num_steps,
            dtype="float32",
            compile=False,
            seed=flags.seed,
            save_every_n_epochs=num_steps,
            average_period=0,
            log_interval=200,
            tensorboard=False,
        )
        loaders = TrainLoader(cuts, task.collate, data), ValidLoader(valid_cuts, task.collate, data)
        train(task, *loaders, config, World(device=pick_device(flags.device)))
    write_bundle(flags.output_dir, Bundle(task.blueprint, task.model.state_dict(), "the vocoder"))


def _pretrained_task(folder: Path, mel: MelConfig, optim: OptimConfig) -> GuidedFitTask:
    stored = checked_for(mel, read_vocoder(folder))
    if not isinstance(stored.spec.arch, GuidedFitArchitecture):
        raise UserError(f"{folder} is not a vocoder of tts-core train-vocoder: keep it as it is, with 0 updates")
    task = GuidedFitTask(mel, optim, stored.spec.arch)
    load_weights(task.model, stored.weights, stored.source)
    return task


def _first_minutes(data: DataConfig, split: str, minutes: float) -> Iterator[Cut]:
    for cut in data.cuts(split):
        if minutes <= 0:
            return
        if cut.has_recording and data.keeps(cut):
            minutes -= cut.duration / 60
            yield cut
