"""Train SpeechTokenizer on LibriTTS, with the published settings."""

from pathlib import Path

from tts_core.recipe import CodecFlags, DataConfig, OptimConfig, TrainConfig, parse_flags, run_training

# The architecture, the losses' weights and the 3 s crops are CodecFlags's defaults, which are the published ones.
DEFAULTS = CodecFlags(
    data=DataConfig(Path("../data/teacher"), max_duration=None, max_cuts=6, num_buckets=1, num_workers=8),
    optim=OptimConfig(base_lr=1e-4, decay="cosine", betas=(0.9, 0.99), weight_decay=0, max_grad_norm=0),
    train=TrainConfig(
        num_epochs=10,
        dtype="float32",
        seed=1234,
        save_every_n=2500,
        keep_last_k=6,
        keep_last_epochs=1,
        average_period=0,
        log_interval=100,
        valid_interval=2500,
        sample_interval=2500,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(CodecFlags, DEFAULTS))
