"""Train a tiny aligned F5 on the digit strings. It takes a few minutes on two CPU cores."""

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

DEFAULTS = F5Flags(
    model=F5Config(size="tiny", conditioning="aligned", default_num_steps=16),
    data=DataConfig(Path("../data/aligned"), max_duration=20, num_buckets=10, num_workers=0),
    optim=OptimConfig(base_lr=3e-3, warmup_steps=50, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="en", sample_spell_digits=True),
    train=TrainConfig(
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


if __name__ == "__main__":
    run_training(parse_flags(F5Flags, DEFAULTS))
