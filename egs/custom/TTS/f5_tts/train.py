"""Train F5 on your own recordings. The defaults follow the hours of speech, the device, and any pretrained model."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.checkpoint.pretrained import read_pretrained
from tts_core.config import parse_flags
from tts_core.data.loader import DataConfig, TrainLoader, ValidLoader
from tts_core.devices import wants_gpu
from tts_core.distributed import World, launch
from tts_core.errors import short_errors
from tts_core.tasks.f5.config import F5Flags, ModelConfig, Size
from tts_core.tasks.f5.task import F5Task
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.optim import OptimConfig


@dataclass(frozen=True, kw_only=True)
class Flags(F5Flags):
    """Train F5 on your own recordings. The defaults of --size, --crop-duration, --max-duration, --base-lr,
    --warmup-steps, --max-steps and the saves are not those shown here, but follow the data: see train.py."""


COMMON = Flags(
    model=ModelConfig(conditioning="aligned"),
    data=DataConfig(Path("../data/aligned"), filter_max_duration=60),
    optim=OptimConfig(betas=(0.9, 0.95)),
    train=TrainConfig(
        max_steps=3000,
        keep_last_k=6,
        keep_last_epochs=6,
        average_period=10,
        log_interval=100,
        valid_interval=1000,
        sample_interval=1000,
    ),
)

# Up to so many hours: the size, seconds a crop, seconds a batch, the learning rate, and the updates.
Plan = tuple[float, Size, float, float, float, int]
ON_CPU: list[Plan] = [(0.5, "tiny", 2.5, 21, 3e-3, 3000), (math.inf, "mini", 2.5, 21, 3e-3, 5000)]
ON_GPU: list[Plan] = [
    (0.5, "mini", 5, 100, 2e-3, 3000),
    (20, "medium", 5, 200, 1e-3, 10_000),
    (math.inf, "small", 10, 400, 3e-4, 100_000),
]


def defaults_for(flags: Flags) -> Flags:
    hours = sum(cut.duration for cut in flags.data.cuts("train")) / 3600
    on_gpu = wants_gpu(flags.launch.device)
    _, size, crop_s, batch_s, lr, steps = next(plan for plan in (ON_GPU if on_gpu else ON_CPU) if hours <= plan[0])
    conditioning = flags.model.conditioning
    if flags.model.pretrained_model_path:
        arch = read_pretrained(flags.model.pretrained_model_path, flags.model.hints).spec.arch
        # A large model knows much that a high rate would erase. 1e-5 is F5-TTS's own for fine-tuning.
        conditioning, lr = arch.conditioning, 2e-3 if arch.dim <= 256 else 3e-4 if arch.dim <= 512 else 1e-5
        steps = min(steps, 3000)
    data = replace(COMMON.data, max_duration=batch_s, num_workers=4 if on_gpu else 0)
    if conditioning == "padded":  # it takes whole recordings
        data = replace(data, max_duration=max(batch_s / 2, 34), filter_max_duration=30)
    epochs_a_save = math.ceil(50 * batch_s / max(hours * 3600, 1))  # so that saves are 50 updates apart, or more
    return replace(
        COMMON,
        model=replace(COMMON.model, size=size, crop_duration=crop_s),
        data=data,
        optim=replace(COMMON.optim, base_lr=lr, warmup_steps=steps // 50),
        train=replace(COMMON.train, max_steps=steps, save_every_n=steps // 25, save_every_n_epochs=epochs_a_save),
    )


def main(flags: F5Flags, world: World) -> None:
    task = F5Task(flags, world)
    train_data = TrainLoader(flags.data.cuts("train"), task.collate, flags.data, task.cropping)
    valid_data = ValidLoader(flags.data.cuts("valid"), task.collate, flags.data)
    train(task, train_data, valid_data, flags.train, world, flags)


if __name__ == "__main__":
    with short_errors():  # the flags are read twice, since some of them decide the others' defaults
        flags = parse_flags(Flags, defaults_for(parse_flags(Flags, COMMON)))
    launch(main, flags, flags.launch)
