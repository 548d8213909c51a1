"""Train the base: an aligned F5 with a vector for each of its corpus's voices."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.recipe import DataConfig, F5Config, F5Flags, OptimConfig, TrainConfig, parse_flags, run_training


@dataclass(frozen=True, kw_only=True)
class Flags(F5Flags):
    """Train the base. The defaults shown are for a GPU; those for a CPU are in train.py."""


ON_GPU = Flags(
    model=F5Config(size="compact", conditioning="aligned", pitch_conditioning=True, speaker_vectors=True),
    data=DataConfig(Path("../data/aligned"), max_duration=300, num_workers=10, filter_max_duration=20),
    optim=OptimConfig(optimizer="muon", base_lr=2e-3, warmup_steps=200, betas=(0.9, 0.95), weight_decay=0.05),
    train=TrainConfig(
        max_minutes=60,
        compile=False,  # so small a model waits for the host, whether it is compiled or not
        save_every_n=2000,
        save_every_n_epochs=20,
        keep_last_k=3,
        keep_last_epochs=1,
        average_period=0,
        log_interval=200,
        valid_interval=2000,
    ),
)
ON_CPU = replace(
    ON_GPU,
    model=replace(ON_GPU.model, crop_duration=4),
    data=replace(ON_GPU.data, max_duration=40, num_workers=0),
    train=replace(ON_GPU.train, max_minutes=600, save_every_n=500, save_every_n_epochs=1),
)

if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_GPU, adapt=lambda flags: ON_GPU if flags.launch.on_gpu else ON_CPU))
