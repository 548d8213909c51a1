"""Random crops, the same for the same seed, epoch and cut."""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lhotse.cut import Cut
from lhotse.utils import fastcopy

from tts_core.base.seeds import derive_seed

_FIRST_FRAME, _WHOLE_DURATION = "crop_first_frame", "crop_whole_duration"


@dataclass(frozen=True)
class Cropping:
    num_frames: int
    frame_shift_s: float

    @property
    def duration_s(self) -> float:
        return self.num_frames * self.frame_shift_s

    def crops(self, cuts: Iterable[Cut], seed: int, epoch: int) -> Iterator[Cut]:
        """Yields as many crops of each cut as add up to its duration, so that an epoch is still as long as the corpus.

        Crops start on the frame grid, and keep the cut's id and its whole transcript. Shorter cuts pass unchanged.
        """
        for cut in cuts:
            slack = math.floor(cut.duration / self.frame_shift_s) - self.num_frames
            if slack <= 0:
                yield cut
                continue
            rng = random.Random(derive_seed(seed, epoch, cut.id))
            for _ in range(round(cut.duration / self.duration_s)):
                # Start positions are sampled beyond both ends and then clamped. Otherwise the first and last frames
                # would hardly be seen.
                overhang = self.num_frames // 2
                first = min(max(rng.randint(-overhang, slack + overhang), 0), slack)
                custom = {**(cut.custom or {}), _FIRST_FRAME: first, _WHOLE_DURATION: cut.duration}
                yield fastcopy(
                    cut, start=cut.start + first * self.frame_shift_s, duration=self.duration_s, custom=custom
                )


def first_frame(cut: Cut) -> int:
    """Returns the frame at which a crop starts within its original cut, or 0 if the cut is not a crop."""
    return (cut.custom or {}).get(_FIRST_FRAME, 0)


def whole_duration(cut: Cut) -> float:
    """Returns the duration of the original cut if this is a crop, and otherwise the cut's own."""
    return (cut.custom or {}).get(_WHOLE_DURATION, cut.duration)
