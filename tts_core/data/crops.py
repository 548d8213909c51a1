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
        """As many crops of each cut as it takes to cover it, so that an epoch still holds the corpus's hours.

        Crops start on the frame grid and keep the cut's id and its whole transcript. Shorter cuts pass as they are.
        """
        for cut in cuts:
            slack = math.floor(cut.duration / self.frame_shift_s) - self.num_frames
            if slack <= 0:
                yield cut
                continue
            rng = random.Random(derive_seed(seed, epoch, cut.id))
            for _ in range(round(cut.duration / self.duration_s)):
                # Draws beyond the ends are moved inside. Otherwise the first and last frames would hardly be seen.
                overhang = self.num_frames // 2
                first = min(max(rng.randint(-overhang, slack + overhang), 0), slack)
                custom = {**(cut.custom or {}), _FIRST_FRAME: first, _WHOLE_DURATION: cut.duration}
                yield fastcopy(
                    cut, start=cut.start + first * self.frame_shift_s, duration=self.duration_s, custom=custom
                )


def first_frame(cut: Cut) -> int:
    """Where a crop starts within its cut."""
    return (cut.custom or {}).get(_FIRST_FRAME, 0)


def whole_duration(cut: Cut) -> float:
    """Of the cut that this may be a crop of."""
    return (cut.custom or {}).get(_WHOLE_DURATION, cut.duration)
