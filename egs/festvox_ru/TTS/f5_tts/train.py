"""Train an aligned F5 on festvox_ru: a 3M-parameter model on a CPU, and a 23M one on a GPU."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.recipe import (
    DataConfig,
    F5Config,
    F5Flags,
    OptimConfig,
    SampleConfig,
    TrainConfig,
    parse_flags,
    run_training,
)


@dataclass(frozen=True, kw_only=True)
class Flags(F5Flags):
    """Train F5 on festvox_ru. The defaults shown are for a CPU; those for a GPU are in train.py."""


ON_CPU = Flags(
    model=F5Config(size="mini", conditioning="aligned", crop_duration=2.5),
    data=DataConfig(Path("../data/aligned"), max_duration=21, num_workers=0),
    optim=OptimConfig(optimizer="muon", base_lr=6e-3, warmup_steps=50, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="ru"),
    train=TrainConfig(
        max_steps=8000,
        max_minutes=35,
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
    train=replace(ON_CPU.train, max_steps=3000, max_minutes=5, save_every_n_epochs=10),
)


def defaults_for(flags: Flags) -> Flags:
    return ON_GPU if flags.launch.on_gpu else ON_CPU


if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_CPU, adapt=defaults_for))
