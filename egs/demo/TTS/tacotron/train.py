"""Train a tiny Tacotron on the digit strings, in both voices."""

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

DEFAULTS = TacotronFlags(
    model=TacotronConfig(
        size="tiny",
        vocoder="mel-fit",
        reduction_factor=4,
        final_reduction_factor=2,
        reduction_steps=2400,  # so the drop comes only in a longer run
        stop_weight=0.3,
        guided_attention_weight=1.0,
    ),
    data=DataConfig(Path("../data/fbank"), max_duration=24, num_buckets=10, num_workers=0),
    optim=OptimConfig(
        "muon", base_lr=5e-3, warmup_steps=30, decay="none", halve_every=750, betas=(0.9, 0.98), weight_decay=0
    ),
    train=TrainConfig(
        max_steps=2400,
        save_every_n=100,
        keep_last_k=6,
        keep_last_epochs=2,
        average_period=10,
        log_interval=100,
        valid_interval=200,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(TacotronFlags, DEFAULTS))
