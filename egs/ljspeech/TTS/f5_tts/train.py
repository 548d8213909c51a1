"""Train F5-TTS Small on LJSpeech, with the settings of F5-TTS's F5TTS_v1_Small.yaml and fewer updates."""

from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.distributed import World, launch
from tts_core.tasks.f5.config import F5Flags, ModelConfig, SampleConfig
from tts_core.tasks.f5.task import F5Task
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

DEFAULTS = F5Flags(
    model=ModelConfig(size="small", vocoder="charactr/vocos-mel-24khz"),
    # 409.6 s is 38,400 frames.
    data=DataConfig(Path("../data/fbank"), max_duration=409.6, max_cuts=64, num_workers=8),
    optim=OptimConfig(base_lr=7.5e-5, warmup_steps=20_000),
    samples=SampleConfig(sample_language="en"),
    train=TrainConfig(
        max_steps=200_000,
        ema_decay=0.9999,
        average_period=0,
        keep_last_k=5,
        keep_last_epochs=2,
        save_every_n_epochs=100,
    ),
)


def main(flags: F5Flags, world: World) -> None:
    task = F5Task(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(F5Flags, DEFAULTS)
    launch(main, flags, flags.launch)
