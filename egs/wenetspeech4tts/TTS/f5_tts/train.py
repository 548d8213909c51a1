"""Train F5-TTS Small on WenetSpeech4TTS, with the settings of icefall's recipe."""

from dataclasses import replace
from pathlib import Path

from tts_core.recipe import (
    DataConfig,
    F5Config,
    F5Flags,
    Hints,
    OptimConfig,
    SampleConfig,
    TrainConfig,
    parse_flags,
    run_training,
)

DEFAULTS = F5Flags(
    model=F5Config(size="small", hints=Hints(variant="v0", mel="bigvgan", frontend="pinyin")),
    data=DataConfig(
        Path("../data/fbank"),
        max_duration=700,
        num_buckets=6,
        num_workers=8,
        filter_min_duration=0.5,
        filter_max_duration=20,
    ),
    optim=OptimConfig(base_lr=7.5e-5, warmup_steps=20_000, decay_steps=1_000_000, betas=(0.9, 0.95)),
    samples=SampleConfig(sample_language="zh"),
    train=TrainConfig(num_epochs=60, valid_interval=10_000, keep_last_k=5, keep_last_epochs=15),
)


def defaults_for(flags: F5Flags) -> F5Flags:
    """Returns the defaults. The variant, mel and front end above apply to a new model, not to a pretrained one."""
    return (
        replace(DEFAULTS, model=replace(DEFAULTS.model, hints=Hints()))
        if flags.model.pretrained_model_path
        else DEFAULTS
    )


if __name__ == "__main__":
    run_training(parse_flags(F5Flags, DEFAULTS, adapt=defaults_for))
