"""Train F5-TTS Small on the semantic tokens of WenetSpeech4TTS, with the settings of icefall's recipe."""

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
    model=F5Config(size="small", use_cosyvoice_semantic_token=True, default_num_steps=16),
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
        exp_dir=Path("exp/flow"), num_epochs=10, valid_interval=10_000, keep_last_k=5, keep_last_epochs=7
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(F5Flags, DEFAULTS))
