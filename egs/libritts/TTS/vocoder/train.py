"""Train Vocos on LibriTTS with its published settings. --generator bigvgan trains BigVGAN: see the README."""

from pathlib import Path

from tts_core.recipe import DataConfig, OptimConfig, TrainConfig, VocoderConfig, VocoderFlags, parse_flags, run_training

DEFAULTS = VocoderFlags(
    model=VocoderConfig(generator="vocos", crop_samples=16384),
    data=DataConfig(
        Path("../data/cuts"), max_duration=None, max_cuts=16, num_buckets=1, num_workers=8, filter_max_duration=120
    ),
    optim=OptimConfig(base_lr=5e-4, decay="cosine", betas=(0.8, 0.9), max_grad_norm=0),
    train=TrainConfig(max_steps=1_000_000, dtype="float32", keep_last_k=6, keep_last_epochs=2),
)


if __name__ == "__main__":
    run_training(parse_flags(VocoderFlags, DEFAULTS))
