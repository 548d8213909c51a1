"""Train F5-TTS Small on the semantic tokens of WenetSpeech4TTS, with the settings of icefall's recipe."""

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
    model=ModelConfig(size="small", use_cosyvoice_semantic_token=True),
    data=DataConfig(
        Path("../data/tokens"),
        max_duration=700,
        num_buckets=6,
        num_workers=8,
        filter_min_duration=0.5,
        filter_max_duration=20,
    ),
    optim=OptimConfig(base_lr=1e-4, warmup_steps=20_000, decay_steps=600_000, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="zh"),
    train=TrainConfig(
        exp_dir=Path("exp/flow"), num_epochs=10, valid_interval=10_000, keep_last_k=5, keep_last_epochs=6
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
