"""Train an aligned F5 to turn semantic tokens into mels: a 3M-parameter model on a CPU, and a 23M one on a GPU."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.recipe import DataConfig, F5Config, F5Flags, OptimConfig, TrainConfig, parse_flags, run_training


@dataclass(frozen=True, kw_only=True)
class Flags(F5Flags):
    """Train the flow model. The defaults shown are for a CPU; those for a GPU are in train.py."""


ON_CPU = Flags(
    model=F5Config(
        size="mini",
        conditioning="aligned",
        use_cosyvoice_semantic_token=True,
        pitch_conditioning=True,
        crop_duration=2.5,
    ),
    data=DataConfig(Path("../data/english/tokens"), max_duration=21, num_workers=0),
    optim=OptimConfig("muon", base_lr=5e-3, warmup_steps=100, betas=(0.9, 0.95)),
    train=TrainConfig(
        exp_dir=Path("exp/flow"),
        max_steps=6000,
        max_minutes=60,
        save_every_n=300,
        keep_last_k=6,
        keep_last_epochs=6,
        average_period=10,
        log_interval=200,
        valid_interval=1000,
    ),
)
ON_GPU = replace(
    ON_CPU,
    model=replace(ON_CPU.model, size="medium", crop_duration=5),
    data=replace(ON_CPU.data, max_duration=200, num_workers=8),
    optim=replace(ON_CPU.optim, base_lr=1e-3, warmup_steps=100),
    train=replace(ON_CPU.train, save_every_n_epochs=10),
)


def defaults_for(flags: Flags) -> Flags:
    return ON_GPU if flags.launch.on_gpu else ON_CPU


if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_CPU, adapt=defaults_for))
