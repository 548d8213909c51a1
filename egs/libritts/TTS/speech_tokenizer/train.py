"""Train SpeechTokenizer on LibriTTS, with the published settings."""

from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.distributed import World, launch
from tts_core.tasks.codec.config import CodecFlags
from tts_core.tasks.codec.task import CodecTask
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

# The architecture, the losses' weights and the 3 s crops are CodecFlags's defaults, which are the published ones.
DEFAULTS = CodecFlags(
    data=DataConfig(Path("../data/teacher"), max_duration=None, max_cuts=6, num_buckets=1, num_workers=8),
    optim=OptimConfig(base_lr=1e-4, decay="cosine", betas=(0.9, 0.99), weight_decay=0, max_grad_norm=0),
    train=TrainConfig(
        num_epochs=10,
        dtype="float32",
        seed=1234,
        save_every_n=2500,
        keep_last_k=6,
        keep_last_epochs=1,
        average_period=0,
        log_interval=100,
        valid_interval=2500,
        sample_interval=2500,
    ),
)


def main(flags: CodecFlags, world: World) -> None:
    task = CodecTask(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(CodecFlags, DEFAULTS)
    launch(main, flags, flags.launch)
