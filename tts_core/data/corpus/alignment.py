"""How well a corpus is aligned as a whole, which the misfits of its clips against each other cannot show.

Where an aligner cannot hear the sounds of a text, it hurries through most of them and waits in a few.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tts_core.data.manifests import read_cuts
from tts_core.text.words import is_spoken

_SHORTEST_FRAMES = 3  # one for each of the aligner's states
_MAX_CUTS = 2000


class Fit(NamedTuple):
    at_minimum: float
    """The share of the sounds that got as few frames as the aligner allows. Fast speech raises it too."""
    unevenness: float
    """The standard deviation of the sounds' durations, over their mean. It does not depend on the pace."""

    @classmethod
    def of(cls, frames: Sequence[int]) -> "Fit":
        return cls(float(np.mean(np.array(frames) <= _SHORTEST_FRAMES)), float(np.std(frames) / np.mean(frames)))


def sound_frames(manifest: Path) -> dict[str | None, list[int]]:
    """Returns the duration of every sound in the first cuts of an aligned manifest, by speaker."""
    frames = defaultdict(list)
    for cut in islice(read_cuts(manifest).entries(), _MAX_CUTS):
        speaker = cut["supervisions"][0].get("speaker")
        for token, count in cut["custom"]["token_frames"]:
            if is_spoken(token.strip("ˈˌːˑʲʰʷ")):  # these marks count as letters, but only modify a sound
                frames[None if speaker is None else str(speaker)].append(count)
    return dict(frames)
