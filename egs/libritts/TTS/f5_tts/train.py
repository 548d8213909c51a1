"""Train F5-TTS Small on LibriTTS, with the settings of F5-TTS's F5TTS_v1_Small.yaml."""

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
    model=F5Config(size="small", vocoder="charactr/vocos-mel-24khz"),
    # 409.6 s is 38,400 frames.
    data=DataConfig(Path("../data/fbank"), max_duration=409.6, max_cuts=64, num_workers=8),
    optim=OptimConfig(base_lr=7.5e-5, warmup_steps=20_000),
    samples=SampleConfig(sample_language="en"),
    train=TrainConfig(num_epochs=686, ema_decay=0.9999, average_period=0, keep_last_k=5, keep_last_epochs=2),
)


if __name__ == "__main__":
    run_training(parse_flags(F5Flags, DEFAULTS))
