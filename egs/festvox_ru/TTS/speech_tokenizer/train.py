"""Train SpeechTokenizer on festvox_ru: a small codec on a CPU, and a wider one on a GPU."""

from dataclasses import dataclass, replace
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


@dataclass(frozen=True, kw_only=True)
class Flags(CodecFlags):
    """Train SpeechTokenizer on festvox_ru. The defaults shown are for a CPU; those for a GPU are in train.py."""


ON_CPU = Flags(
    arch=CodecArchitecture(n_filters=8, strides=(5, 4, 4, 4), dimension=64, lstm_layers=1, codebook_size=256),
    codec=CodecConfig(crop_duration=1.0, unquantized_steps=1500),
    # No waveform loss: a short run learns the spectrum, but not the phase.
    loss=LossConfig(waveform_weight=0, mel_weights=(15, 10, 10, 10), linear_mel_weight=45),
    adversarial=AdversarialConfig(mel_only_steps=5900, discriminator_channels=2, discriminator_lr=3e-2),
    data=DataConfig(Path("../data/teacher"), max_duration=None, max_cuts=4, num_buckets=1, num_workers=0),
    optim=OptimConfig("muon", base_lr=2e-3, warmup_steps=50, betas=(0.8, 0.99), weight_decay=0),
    train=TrainConfig(
        max_steps=6000,
        max_minutes=85,
        save_every_n=200,
        save_every_n_epochs=10,
        keep_last_k=6,
        keep_last_epochs=2,
        average_period=10,
        log_interval=100,
        valid_interval=1000,
        sample_interval=3000,
    ),
)
ON_GPU = replace(
    ON_CPU,
    arch=CodecArchitecture(n_filters=32, dimension=256),
    codec=CodecConfig(crop_duration=1.0, unquantized_steps=1000),
    adversarial=AdversarialConfig(mel_only_steps=4000, discriminator_channels=16),
    data=replace(ON_CPU.data, max_cuts=16, num_workers=8),
    optim=replace(ON_CPU.optim, base_lr=1e-3),
    train=replace(ON_CPU.train, max_steps=20_000, save_every_n=1000),
)


def defaults_for(flags: Flags) -> Flags:
    return ON_GPU if flags.launch.on_gpu else ON_CPU


if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_CPU, adapt=defaults_for))
