"""Train Tacotron on the phrases of festvox_ru: a 1.6M-parameter model on a CPU, and the published 13M one on a GPU."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.recipe import (
    DataConfig,
    OptimConfig,
    TacotronConfig,
    TacotronFlags,
    TrainConfig,
    parse_flags,
    run_training,
)


@dataclass(frozen=True, kw_only=True)
class Flags(TacotronFlags):
    """Train Tacotron on festvox_ru. The defaults shown are for a CPU; those for a GPU are in train.py."""


ON_CPU = Flags(
    model=TacotronConfig(
        size="small",
        vocoder="mel-fit",
        reduction_factor=4,
        final_reduction_factor=2,
        reduction_steps=400,
        encoder_dropout=0.1,
        stop_weight=0.3,
        duration_guidance_weight=0.15,
    ),
    data=DataConfig(Path("../data/phrases"), max_duration=30, num_buckets=10, num_workers=0),
    # With a higher rate, or without the weight decay, the prenets grow until they saturate the recurrent layers.
    optim=OptimConfig("muon", base_lr=2e-3, warmup_steps=30, betas=(0.9, 0.98), weight_decay=0.2),
    train=TrainConfig(
        max_steps=5000,
        max_minutes=85,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=2,
        average_period=10,
        log_interval=100,
        valid_interval=500,
    ),
)
ON_GPU = replace(
    ON_CPU,
    model=replace(ON_CPU.model, size="base"),
    data=replace(ON_CPU.data, max_duration=200, num_workers=4),
    optim=replace(ON_CPU.optim, base_lr=1e-3, warmup_steps=100),
    train=replace(ON_CPU.train, max_steps=6000, save_every_n_epochs=10),
)


def defaults_for(flags: Flags) -> Flags:
    return ON_GPU if flags.launch.on_gpu else ON_CPU


if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_CPU, adapt=defaults_for))
