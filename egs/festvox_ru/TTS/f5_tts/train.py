"""Train an aligned F5 on festvox_ru: a 3M-parameter model on a CPU, and a 23M one on a GPU."""

from dataclasses import replace
from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.devices import wants_gpu
from tts_core.distributed import World, launch
from tts_core.tasks.f5.config import F5Flags, ModelConfig, SampleConfig
from tts_core.tasks.f5.task import F5Task
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

ON_CPU = F5Flags(
    model=ModelConfig(size="mini", conditioning="aligned", crop_duration=2.5),
    data=DataConfig(Path("../data/aligned"), max_duration=21, num_workers=0),
    optim=OptimConfig(base_lr=3e-3, warmup_steps=50, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="ru"),
    train=TrainConfig(
        max_steps=3000,
        max_minutes=45,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=6,
        average_period=10,
        log_interval=100,
        valid_interval=1000,
        sample_interval=1000,
    ),
)
ON_GPU = replace(
    ON_CPU,
    model=replace(ON_CPU.model, size="medium", crop_duration=5),
    data=replace(ON_CPU.data, max_duration=200, num_workers=8),
    optim=OptimConfig(optimizer="muon", base_lr=1e-3, warmup_steps=100, betas=(0.9, 0.95)),
    train=replace(ON_CPU.train, max_minutes=5, save_every_n_epochs=10),
)


def defaults_for(device: str) -> F5Flags:
    return ON_GPU if wants_gpu(device) else ON_CPU


def main(flags: F5Flags, world: World) -> None:
    task = F5Task(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    device = parse_flags(F5Flags, defaults_for("auto")).launch.device
    flags = parse_flags(F5Flags, defaults_for(device))
    launch(main, flags, flags.launch)
