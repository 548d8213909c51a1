"""The flags of loading and extracting data."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.base.flags import Device, check_at_least
from tts_core.data.manifests import Manifest, manifest_path, read_cuts

if TYPE_CHECKING:
    from lhotse.cut import Cut


@dataclass(frozen=True)
class DataConfig:
    manifest_dir: Path = Path("../data/fbank")
    """The folder with cuts_train.jsonl.gz and cuts_valid.jsonl.gz."""
    _: KW_ONLY
    prefix: str = ""
    """Read PREFIX_cuts_train.jsonl.gz and PREFIX_cuts_valid.jsonl.gz instead."""
    max_duration: float | None = 200.0
    """Seconds of audio in one rank's batch, padding included."""
    max_cuts: int | None = None
    """The most cuts in one rank's batch. If --max-duration is also set, both limits apply."""
    num_buckets: int = 30
    num_workers: int = 2
    on_the_fly_feats: bool = False
    """Compute the mels from the audio, instead of reading stored ones."""
    filter_min_duration: float = 0.3
    """Leave out shorter cuts, in seconds."""
    filter_max_duration: float = 30.0
    """Leave out longer cuts, in seconds."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_cuts", "num_buckets")
        check_at_least(self, 0.1, "max_duration")
        check_at_least(self, 0, "num_workers")
        if self.max_duration is None and self.max_cuts is None:
            raise UserError("a batch needs a limit: set --max-duration or --max-cuts")

    def cuts(self, split: str) -> Manifest:
        return read_cuts(manifest_path(self.manifest_dir, split, self.prefix))

    def first_cuts(self, split: str, count: int) -> list["Cut"]:
        """Returns up to `count` cuts that pass the duration filter, for a task's statistics or samples.

        It is an error if the train split has none.
        """
        cuts = list(islice(filter(self.keeps, self.cuts(split)), count))
        if not cuts and split == "train":
            raise UserError(
                "an epoch would be empty: no cut lies within --filter-min-duration and --filter-max-duration"
            )
        return cuts

    def tokens_path(self, given: Path | None) -> Path:
        """Returns the vocabulary's path: --tokens, or else the one that prepare.sh writes near the manifests."""
        path = given or self.manifest_dir.resolve().parent / "lang" / "tokens.txt"
        if not path.is_file():
            raise UserError(f"{path} does not exist: run ./prepare.sh, or give --tokens")
        return path

    def keeps(self, cut: "Cut") -> bool:
        return self.filter_min_duration <= cut.duration <= self.filter_max_duration

    def holds(self, count: int, longest_s: float) -> bool:
        """Returns whether a batch of `count` cuts, padded to `longest_s`, is within the limits."""
        return count <= (self.max_cuts or count) and count * longest_s <= (self.max_duration or math.inf)

    def batches_by_length(self, cuts: Sequence["Cut"]) -> list[list[int]]:
        """Returns the indices of `cuts`, shortest first, grouped into batches as full as the limits allow."""
        batches: list[list[int]] = []
        for index in sorted(range(len(cuts)), key=lambda index: cuts[index].duration):
            if not batches or not self.holds(len(batches[-1]) + 1, cuts[index].duration):
                batches.append([])
            batches[-1].append(index)
        return batches


@dataclass(frozen=True)
class ShardConfig:
    num_jobs: int = 1
    """The number of processes on this machine. They are assigned to the GPUs round-robin."""
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_jobs")
