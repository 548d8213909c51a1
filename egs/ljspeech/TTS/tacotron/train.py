"""Train Tacotron on LJSpeech, with the settings of TacotronS."""

from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.distributed import World, launch
from tts_core.tasks.tacotron.config import ModelConfig, TacotronFlags
from tts_core.tasks.tacotron.task import TacotronTask
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

DEFAULTS = TacotronFlags(
    model=ModelConfig(size="base", tokens=Path("../data/lang_spoken/tokens.txt"), reduction_steps=50_000),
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


def main(flags: TacotronFlags, world: World) -> None:
    task = TacotronTask(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(TacotronFlags, DEFAULTS)
    launch(main, flags, flags.launch)
