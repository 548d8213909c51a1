"""Train a tiny Tacotron on the digit strings, in both voices."""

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
    model=ModelConfig(
        size="tiny",
        vocoder="griffin-lim",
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


def main(flags: TacotronFlags, world: World) -> None:
    task = TacotronTask(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(TacotronFlags, DEFAULTS)
    launch(main, flags, flags.launch)
