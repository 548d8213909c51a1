"""Timing a task in the real loop, behind the real loader, on a corpus of noise."""

import random
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import torch
from lhotse import Recording, SupervisionSegment
from lhotse.cut import Cut
from lhotse.utils import fastcopy
from measure import Setup, Stopwatch

from tts_core.audio.config import MELS
from tts_core.audio.io import write_wav
from tts_core.base.flags import Dtype
from tts_core.data.config import DataConfig
from tts_core.data.features import cut_mel, with_mels
from tts_core.data.loader import LoadedBatch, TrainLoader, ValidLoader
from tts_core.data.manifests import manifest_path, write_cuts
from tts_core.runtime.distributed import World
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary
from tts_core.train.config import TrainConfig
from tts_core.train.loop import train
from tts_core.train.task import Task

MEL = MELS["vocos"]
TOKENS_PER_S = 15


def noise_cut(folder: Path, duration_s: float, sample_rate: int) -> Cut:
    noise = 0.1 * torch.randn(round(duration_s * sample_rate), generator=torch.Generator().manual_seed(0))
    write_wav(folder / "noise.wav", noise, sample_rate)
    return Recording.from_file(folder / "noise.wav").to_cut()


def write_manifests(folder: Path, cuts: Sequence[Cut]) -> Path:
    for split, part in (("train", cuts), ("valid", cuts[:1])):
        write_cuts(manifest_path(folder / "cuts", split), part)
    return folder / "cuts"


def write_speech(folder: Path, shortest_s: float, longest_s: float, count: int) -> Path:
    """Writes cuts of varied lengths with random letters as text, all sharing one stored mel. Returns their folder."""
    whole, rng, cuts = noise_cut(folder, longest_s, MEL.sample_rate), random.Random(0), []
    [whole] = with_mels([(whole, cut_mel(whole, MEL, on_the_fly=True))], MEL, folder / "mels")
    for number in range(count):
        name, duration_s = f"cut-{number}", round(rng.uniform(shortest_s, longest_s), 3)
        text = "".join(rng.choices(ascii_lowercase, k=round(TOKENS_PER_S * duration_s)))
        said = SupervisionSegment(name, whole.recording_id, 0, duration_s, text=text)
        cuts.append(fastcopy(whole, id=name, duration=duration_s, supervisions=[said]))
    Tokenizer(TextConfig(), Vocabulary.build(ascii_lowercase)).save(folder / "lang")
    return write_manifests(folder, cuts)


def only_updates(exp_dir: Path, dtype: Dtype, compile: bool) -> TrainConfig:
    """Returns the config of a long run that averages its weights as often as any recipe. The peers keep no average."""
    return TrainConfig(
        exp_dir,
        max_steps=10**6,
        dtype=dtype,
        compile=compile,
        oom_check=False,
        average_period=10,
        sample_interval=0,
        tensorboard=False,
    )


def run_loop(
    task: Task[Any],
    data: DataConfig,
    config: TrainConfig,
    setup: Setup,
    stopwatch: Stopwatch,
    amount: Callable[[Any], float],
    batches: list[Any] | None = None,
) -> None:
    """Trains until the stopwatch has its figures. `batches` gets each batch, so that the peer can train on it too."""

    def shared(loaded: LoadedBatch) -> LoadedBatch:
        """The peer may take its turn before ours, so it gets a batch as soon as that is loaded."""
        if batches is not None:
            batches.append(loaded.batch)
        return loaded

    def timed(loading: Iterator[LoadedBatch]) -> Iterator[LoadedBatch]:
        yield from stopwatch.over(map(shared, loading), lambda each: amount(each.batch))
        raise _TimingFinished  # before the loop saves and validates

    class TimedLoader(TrainLoader[Any]):
        def epochs(self, *args: Any, **kwargs: Any) -> Generator[Iterator[LoadedBatch], None, None]:
            with closing(super().epochs(*args, **kwargs)) as epochs:
                yield timed(chain.from_iterable(epochs))

    loaders = (
        TimedLoader(data.cuts("train"), task.collate, data, task.cropping),
        ValidLoader(data.cuts("valid"), task.collate, data),
    )
    stopwatch.start()  # the loop compiles before it asks for a batch
    with suppress(_TimingFinished):
        train(task, *loaders, config, World(device=setup.device))


class _TimingFinished(Exception):
    pass
