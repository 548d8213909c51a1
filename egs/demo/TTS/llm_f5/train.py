"""Train a tiny F5 to turn semantic tokens into mels. It takes a few minutes on two CPU cores."""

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
    model=ModelConfig(size="tiny", conditioning="aligned", use_cosyvoice_semantic_token=True),
    data=DataConfig(Path("../data/tokens"), max_duration=20, num_buckets=10, num_workers=0),
    optim=OptimConfig(base_lr=3e-3, warmup_steps=50, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="en", sample_spell_digits=True),
    train=TrainConfig(
        exp_dir=Path("exp/flow"),
        max_steps=2500,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=6,
        average_period=10,
        log_interval=100,
        valid_interval=500,
        sample_interval=500,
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
