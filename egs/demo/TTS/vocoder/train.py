"""Train a tiny Vocos on the digit strings: first on spectral losses alone, then against narrow discriminators."""

from pathlib import Path

from tts_core.recipe import (
    AdversarialConfig,
    DataConfig,
    OptimConfig,
    TrainConfig,
    VocoderConfig,
    VocoderFlags,
    parse_flags,
    run_training,
)

DEFAULTS = VocoderFlags(
    model=VocoderConfig(generator="vocos-tiny", crop_samples=8192, stft_weight=90),
    # When adversarial training starts, the schedule has lowered both learning rates to a sixth.
    adversarial=AdversarialConfig(mel_only_steps=3000, discriminator_channels=2, discriminator_lr=3e-2),
    data=DataConfig(Path("../data/cuts"), max_duration=None, max_cuts=12, num_buckets=1, num_workers=0),
    optim=OptimConfig("muon", base_lr=3e-3, warmup_steps=50, betas=(0.9, 0.95), max_grad_norm=100),
    train=TrainConfig(
        max_steps=3600,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=2,
        average_period=10,
        log_interval=100,
        valid_interval=600,
        sample_interval=600,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(VocoderFlags, DEFAULTS))
