"""Teach Qwen2.5-0.5B to write the semantic tokens of WenetSpeech4TTS, with the settings of icefall's recipe."""

from pathlib import Path

from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.distributed import World, launch
from tts_core.tasks.speech_lm.config import LmConfig, LmFlags
from tts_core.tasks.speech_lm.task import LmTask
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig

DEFAULTS = LmFlags(
    model=LmConfig(llm_model_name_or_path="Qwen/Qwen2.5-0.5B-Instruct"),
    data=DataConfig(
        Path("../data/tokens"), max_duration=None, max_cuts=8, filter_min_duration=0.5, filter_max_duration=30
    ),
    # The warm-up is about 3% of three epochs of the Basic part on 8 GPUs.
    optim=OptimConfig(base_lr=5e-5, warmup_steps=5000, decay="cosine"),
    # A checkpoint takes 6 GB. A running average in float64 would add 4 GB to each.
    train=TrainConfig(exp_dir=Path("exp/lm"), num_epochs=3, keep_last_k=5, average_period=0),
)


def main(flags: LmFlags, world: World) -> None:
    task = LmTask(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    flags = parse_flags(LmFlags, DEFAULTS)
    launch(main, flags, flags.launch)
