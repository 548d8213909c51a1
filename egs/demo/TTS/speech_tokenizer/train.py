"""Train a tiny SpeechTokenizer on the digit strings, on two CPU cores."""

from pathlib import Path

from tts_core.recipe import (
    AdversarialConfig,
    CodecArchitecture,
    CodecConfig,
    CodecFlags,
    DataConfig,
    LossConfig,
    OptimConfig,
    TrainConfig,
    parse_flags,
    run_training,
)

DEFAULTS = CodecFlags(
    arch=CodecArchitecture(n_filters=8, dimension=64, lstm_layers=1, codebook_size=64),
    codec=CodecConfig(crop_duration=0.4, unquantized_steps=800),
    # No waveform loss: a short run learns the spectrum, but not the phase.
    loss=LossConfig(waveform_weight=0, mel_weights=(15, 10, 10, 10), linear_mel_weight=45),
    # When adversarial training starts, the schedule has lowered both learning rates to a tenth.
    adversarial=AdversarialConfig(mel_only_steps=1800, discriminator_channels=2, discriminator_lr=3e-2),
    data=DataConfig(Path("../data/teacher"), max_duration=None, max_cuts=8, num_buckets=1, num_workers=0),
    optim=OptimConfig("muon", base_lr=2e-3, warmup_steps=50, betas=(0.8, 0.99), weight_decay=0),
    train=TrainConfig(
        max_steps=2000,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=2,
        average_period=10,
        log_interval=100,
        valid_interval=500,
        sample_interval=1000,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(CodecFlags, DEFAULTS))
