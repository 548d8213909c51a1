"""Tacotron training, against itself without --compile."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, side_by_side
from training import only_updates, run_loop, write_speech

from tts_core.data.config import DataConfig
from tts_core.runtime.distributed import World
from tts_core.tasks.flags import TacotronFlags
from tts_core.tasks.tacotron.batch import TacotronBatch
from tts_core.tasks.tacotron.task import TacotronTask


class Sizes(NamedTuple):
    batch_size: int
    durations_s: tuple[float, float]
    num_cuts: int
    num_workers: int
    repeats: Repeats


SIZES = {
    "cuda": Sizes(64, (2, 10), 10_000, 4, Repeats(5, 30)),
    "cpu": Sizes(4, (0.3, 0.8), 200, 0, Repeats(2, 12)),
    "tiny": Sizes(2, (0.3, 0.4), 9, 0, ONCE),
}


def compare(setup: Setup) -> Comparison:
    sizes = SIZES[setup.sizes]
    cuts = write_speech(setup.folder, *sizes.durations_s, sizes.num_cuts)
    data = DataConfig(cuts, max_duration=None, max_cuts=sizes.batch_size, num_workers=sizes.num_workers)
    train = partial(_train, setup, sizes.repeats, data)
    ours, eager = partial(train, setup.folder / "ours", setup.compile), partial(train, setup.folder / "eager", False)
    return side_by_side("frames/s", setup, ours, eager)


def _train(setup: Setup, repeats: Repeats, data: DataConfig, exp_dir: Path, compile: bool) -> Figures:
    flags = TacotronFlags(data=data, train=only_updates(exp_dir, "float32", compile))
    stopwatch, task = Stopwatch(setup, repeats), TacotronTask(flags, World(device=setup.device))
    run_loop(task, data, flags.train, setup, stopwatch, _real_frames)
    return stopwatch.figures


def _real_frames(batch: TacotronBatch) -> int:
    return int(batch.num_frames.sum())
