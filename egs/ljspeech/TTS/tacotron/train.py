"""Train Tacotron on LJSpeech, with the settings of TacotronS."""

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
    model=TacotronConfig(size="base", tokens=Path("../data/lang_spoken/tokens.txt"), reduction_steps=50_000),
    data=DataConfig(Path("../data/fbank"), max_duration=None, max_cuts=64, num_workers=4),
    optim=OptimConfig(base_lr=1.024e-3, decay="none", halve_every=50_000, weight_decay=0),  # AdamW is then Adam
    train=TrainConfig(
        max_steps=500_000,
        dtype="float32",
        save_every_n=10_000,
        keep_last_k=10,
        save_every_n_epochs=100,
        keep_last_epochs=2,
        log_interval=100,
        valid_interval=10_000,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(TacotronFlags, DEFAULTS))
