"""How long the aligner trains, and on how much speech at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Schedule(NamedTuple):
    num_steps: int
    batch_s: float


FLAT_START = Schedule(1000, 100.0)
_STEPS_FOR_A_MINUTE = 70  # they grow with the square root of the speech
_MIN_STEPS = 30
_FINE_TUNING_BATCH_S = 20.0


def fine_tuning_schedule(durations_s: Sequence[float]) -> Schedule:
    """A batch is small, since many small updates adapt soonest, but holds any but the longest tenth of the cuts."""
    steps = np.clip(_STEPS_FOR_A_MINUTE * (sum(durations_s) / 60) ** 0.5, _MIN_STEPS, FLAT_START.num_steps)
    return Schedule(round(steps), max(_FINE_TUNING_BATCH_S, float(np.quantile(durations_s, 0.9, method="higher"))))
