"""Train Vocos on LibriTTS with its published settings. --generator bigvgan trains BigVGAN: see the README."""

from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.distributed import World, launch
from tts_core.tasks.vocoder.config import ModelConfig, VocoderFlags
from tts_core.tasks.vocoder.task import VocoderTask
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

DEFAULTS = VocoderFlags(
    model=ModelConfig(generator="vocos", crop_samples=16384),
    data=DataConfig(
        Path("../data/cuts"), max_duration=None, max_cuts=16, num_buckets=1, num_workers=8, filter_max_duration=120
    ),
    optim=OptimConfig(base_lr=5e-4, decay="cosine", betas=(0.8, 0.9), max_grad_norm=0),
    train=TrainConfig(max_steps=1_000_000, dtype="float32", keep_last_k=6, keep_last_epochs=2),
)


def main(flags: VocoderFlags, world: World) -> None:
    task = VocoderTask(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.collate.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(VocoderFlags, DEFAULTS)
    launch(main, flags, flags.launch)
