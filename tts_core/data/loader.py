"""Batches for the training loop. A position in the data is a few counts, and needs no saved state."""

import logging
import math
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import count, groupby, islice
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from lhotse.cut import Cut
from lhotse.dataset import DynamicBucketingSampler
from torch.utils.data import DataLoader, Dataset

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.data.config import DataConfig
from tts_core.data.crops import Cropping
from tts_core.data.manifests import SOURCES, Manifest, Summary
from tts_core.runtime.distributed import STOP_SIGNALS, World

Batch = TypeVar("Batch")
_LISTED = "listed corpus"  # with the cuts that the task refuses
Collate = Callable[[Sequence[Cut]], Batch]
CORPUS, CUTS, ORDER = "corpus", "cuts", "order of the cuts"
"""Keys of a signature: the ids, durations and transcripts in the manifest; the cuts that pass the filter; and order."""
_CUTS_FOR_BINS = 10_000
_MAX_BLOCK_CUTS = 50_000
"""Each block of the manifest has its own sampler, so that resuming replays one block and not the whole epoch."""

log = logging.getLogger(__name__)


class Position(NamedTuple):
    """The loader's position within an epoch."""

    blocks_done: int = 0
    batches_done: int = 0
    """The number of batches done in the current block."""


_START = Position()


class LoadedBatch(NamedTuple):
    cut_ids: list[str]
    batch: Any
    position: Position = _START
    """The loader's position after this batch."""


_Sampled = tuple[list[Cut], Position]


class TrainLoader(Generic[Batch]):
    def __init__(
        self, cuts: Iterable[Cut], collate: Collate[Batch], config: DataConfig, cropping: Cropping | None = None
    ) -> None:
        """`cuts` is iterated once an epoch. Unless it is small, it should be shuffled already."""
        self.cuts, self.collate, self.config, self.cropping = cuts, collate, config, cropping
        self.num_cuts, self.duration_s, left_out = 0, 0.0, 0
        durations: list[float] = []
        longest_s, longest_index = -1.0, -1
        self._content = self._order = 0
        screened_out = list(_screened_out(cuts))
        self._sources = sum(summary.digest() for summary in screened_out)
        self._screened_out = sum(map(_content_digest, screened_out))
        for index, summary in enumerate(_summaries(cuts)):
            digest, duration_s = _content_digest(summary), summary.duration
            self._content, self._order = self._content + digest, self._order + index * digest
            self._sources += summary.digest()
            if not config.filter_min_duration <= duration_s <= config.filter_max_duration:
                left_out += 1
                continue
            self.num_cuts, self.duration_s = self.num_cuts + 1, self.duration_s + duration_s
            if duration_s > longest_s:
                longest_s, longest_index = duration_s, index
            if len(durations) < _CUTS_FOR_BINS:
                durations.append(min(duration_s, cropping.duration_s) if cropping else duration_s)
        limits = f"--filter-min-duration {config.filter_min_duration:g}"
        limits += f" and --filter-max-duration {config.filter_max_duration:g}"
        if not self.num_cuts:
            cause = f"all {left_out} training cuts lie outside {limits}" if left_out else "there are no training cuts"
            raise UserError(f"an epoch would be empty: {cause}")
        log.info("Training on %d cuts, %.2f hours", self.num_cuts, self.duration_s / 3600)
        if left_out:
            log.warning("%d cuts lie outside %s, and are left out", left_out, limits)
        self._longest = next(self._cropped([next(_cuts_from(cuts, longest_index))], 0, 0))
        if not config.holds(1, self._longest.duration):
            raise UserError(
                f"cut {self._longest.id} lasts {self._longest.duration:.1f} s, more than a batch: "
                f"raise --max-duration from {config.max_duration:g}, or lower --filter-max-duration"
            )
        self._bins = _bucket_bins(durations, config)
        num_listed = self.num_cuts + left_out
        self._block_size = math.ceil(num_listed / math.ceil(num_listed / _MAX_BLOCK_CUTS))

    def signature(self, world: World, seed: int) -> dict[str, Any]:
        """Returns the settings that determine an epoch's batches. A saved position is invalid once they change."""
        return {
            CORPUS: f"{self._content:x}",
            _LISTED: f"{self._content + self._screened_out:x}",
            SOURCES: f"{self._sources:x}",
            CUTS: [self.num_cuts, round(self.duration_s, 3)],
            ORDER: f"{self._order:x}",
            "batch settings": [self.config.max_duration, self.config.max_cuts, self.config.num_buckets],
            "crops": self.cropping.num_frames if self.cropping else None,
            "world size": world.size,
            "seed": seed,
        }

    def epochs(
        self, world: World, seed: int, first: int, start: Position = _START
    ) -> Generator[Iterator[LoadedBatch], None, None]:
        """Yields an iterator over this rank's batches for each epoch, starting at `start` in epoch `first`.

        Close the generator to end its workers. Nothing is read for the batches before `start`. The workers prefetch
        into the next epoch: on a small corpus, a GPU would otherwise spend much of its time waiting for them to start
        again.
        """

        def sample() -> Iterator[_Sampled | None]:
            for epoch in count(first):
                blocks_done, batches_done = start if epoch == first else _START
                yield from islice(self._sample(world, seed, epoch, blocks_done), batches_done, None)
                yield None

        with closing(_load(sample(), self.collate, self.config, world)) as loaded:
            while True:
                yield iter(loaded.__next__, None)

    def first_batch(self, world: World, seed: int) -> LoadedBatch:
        cuts, _ = next(self._sample(world, seed, 1, 0))
        return LoadedBatch([cut.id for cut in cuts], self.collate(cuts))

    def batches_per_epoch(self, world: World, seed: int) -> int:
        """Returns the number of batches in the first epoch. Other epochs differ by a few.

        If there are several blocks, the number is estimated from the first.
        """
        _, cuts = next(self._blocks(0))
        block = list(cuts)
        return round(sum(1 for _ in self._sampler(block, world, seed, 1)) * self.num_cuts / len(block))

    def worst_batch(self) -> LoadedBatch:
        """Returns a full batch of copies of the longest cut, for the out-of-memory check."""
        size = 1
        while size < self.num_cuts and self.config.holds(size + 1, self._longest.duration):
            size += 1
        return LoadedBatch([self._longest.id], self.collate([self._longest] * size))

    def _cropped(self, cuts: Iterable[Cut], seed: int, epoch: int) -> Iterator[Cut]:
        return self.cropping.crops(cuts, seed, epoch) if self.cropping else iter(cuts)

    def _blocks(self, first: int) -> Iterator[tuple[int, Iterator[Cut]]]:
        """Yields the number and the cuts of each block that has any cuts left after the duration filter."""
        start = first * self._block_size
        kept = (each for each in enumerate(_cuts_from(self.cuts, start), start) if self.config.keeps(each[1]))
        for number, block in groupby(kept, lambda each: each[0] // self._block_size):
            yield number, (cut for _, cut in block)

    def _sample(self, world: World, seed: int, epoch: int, first_block: int) -> Iterator[_Sampled]:
        for block, cuts in self._blocks(first_block):
            for number, batch in enumerate(self._sampler(cuts, world, seed, epoch), start=1):
                yield list(batch), Position(block, number)

    def _sampler(self, cuts: Iterable[Cut], world: World, seed: int, epoch: int) -> DynamicBucketingSampler:
        sampler = DynamicBucketingSampler(
            self._cropped(cuts, seed, epoch),
            max_duration=self.config.max_duration,
            max_cuts=self.config.max_cuts,
            duration_bins=self._bins,
            shuffle=True,
            drop_last=False,  # True can drop every batch of a small corpus
            world_size=world.size,
            rank=world.rank,
            seed=seed,
        )
        sampler.set_epoch(epoch)
        return sampler


@dataclass(frozen=True)
class ValidLoader(Generic[Batch]):
    cuts: Iterable[Cut]
    collate: Collate[Batch]
    config: DataConfig

    def __post_init__(self) -> None:
        if not any(map(self.config.keeps, self.cuts)):
            raise UserError("no validation cut lies within --filter-min-duration and --filter-max-duration")

    def batches(self, world: World) -> Iterator[tuple[int, Batch]]:
        """Yields this rank's batches with their numbers. A rank may get none, and every cut is seen exactly once."""
        cuts = list(filter(self.config.keeps, self.cuts))
        batches = self.config.batches_by_length(cuts)
        for number in range(world.rank, len(batches), world.size):
            yield number, self.collate([cuts[index] for index in batches[number]])


def signature_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    """Returns the keys in which two signatures of `TrainLoader` differ, without those that follow from another."""
    if CORPUS not in old:  # the oldest checkpoints have only the number and the duration of the cuts
        old = new | old | ({} if old.get(CUTS) == new[CUTS] else {CORPUS: None})
    elif old.get(_LISTED, old[CORPUS]) == new[_LISTED]:  # the same corpus, whatever is left out of it
        old = old | {CORPUS: new[CORPUS]}
    if old.get(SOURCES, new[SOURCES]) != new[SOURCES]:  # other audio or speakers, which older checkpoints do not record
        old = old | {CORPUS: None}
    changed = [key for key in new if key not in (_LISTED, SOURCES) and old.get(key) != new[key]]
    return [key for key in changed if CORPUS not in changed or key not in (CUTS, ORDER)]


def _content_digest(summary: Summary) -> int:
    return derive_seed(summary.id, f"{summary.duration:.2f}", summary.text)


def _summaries(cuts: Iterable[Cut]) -> Iterator[Summary]:
    return (summary for summary, _ in cuts.summaries()) if isinstance(cuts, Manifest) else map(Summary.of, cuts)


def _screened_out(cuts: Iterable[Cut]) -> Iterator[Summary]:
    """Yields the cuts that a view leaves out of its file, so that the signature holds the whole file's digest."""
    if isinstance(cuts, Manifest) and cuts.left_out:
        yield from (Summary.of(cut) for _, cut in replace(cuts, left_out=frozenset()).where(cuts.left_out.__contains__))


def _cuts_from(cuts: Iterable[Cut], first: int) -> Iterator[Cut]:
    if isinstance(cuts, Manifest):
        return (cut for _, cut in cuts.where(lambda index: index >= first))
    return islice(cuts, first, None)


def _bucket_bins(durations: list[float], config: DataConfig) -> list[float]:
    """Returns duration bounds that give each bucket the same amount of audio.

    There are fewer buckets than --num-buckets if each would otherwise hold less than two batches.
    """
    ordered = np.sort(durations)
    seconds = np.cumsum(ordered)
    batches = max(seconds[-1] / (config.max_duration or np.inf), len(ordered) / (config.max_cuts or np.inf))
    num_bins = int(np.clip(batches // 2, 1, config.num_buckets))
    bounds = np.unique(ordered[np.searchsorted(seconds, seconds[-1] * np.arange(1, num_bins) / num_bins)]).tolist()
    return bounds or [2 * config.filter_max_duration]  # Lhotse wants at least one


@dataclass(frozen=True)
class _Collating(Dataset):
    collate: Collate[Any]

    def __getitem__(self, sampled: _Sampled | None) -> LoadedBatch | UserError | None:
        if sampled is None:  # the end of an epoch
            return None
        cuts, position = sampled
        try:
            return LoadedBatch([cut.id for cut in cuts], self.collate(cuts), position)
        except UserError as error:
            return error  # if raised, it would arrive wrapped in the worker's traceback


def _load(
    batches: Iterator[_Sampled | None], collate: Collate[Any], config: DataConfig, world: World
) -> Generator[LoadedBatch | None, None, None]:
    failures: list[Exception] = []

    def sampler() -> Iterator[_Sampled | None]:
        try:
            yield from batches
        except Exception as error:  # if raised while the loader starts, it would leave workers running
            failures.append(error)

    with warnings.catch_warnings(action="ignore"):  # about more workers than cores
        loader = iter(
            DataLoader(
                _Collating(collate),
                sampler=sampler(),
                batch_size=None,
                collate_fn=_identity,
                num_workers=config.num_workers,
                pin_memory=world.device.type == "cuda",
                # A rank of --world-size would spawn its workers, each importing torch anew.
                multiprocessing_context="fork" if config.num_workers and sys.platform == "linux" else None,
                worker_init_fn=_leave_signals_to_the_trainer,
            )
        )
    try:
        for loaded in loader:
            if isinstance(loaded, UserError):
                raise loaded
            yield loaded
        if failures:
            raise failures[0]
    finally:
        # The workers ignore the SIGTERM that would end them at exit. Dropping the iterator shuts them down, unless a
        # traceback still refers to it, so its finaliser is called here.
        if config.num_workers:
            loader.__del__()  # type: ignore[attr-defined]


def _identity(loaded: Any) -> Any:
    return loaded


def _leave_signals_to_the_trainer(_worker: int) -> None:
    """Makes a loader worker ignore stop signals.

    Ctrl-C, torchrun and Slurm signal every process, and a worker's death would stop the trainer from saving.
    """
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
