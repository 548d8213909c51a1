"""Metrics that are accumulated on the device and read only now and then, so that a step never waits for the GPU."""

import logging

import torch
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.runtime.distributed import World
from tts_core.train.task import FRAMES, Metric, Metrics

MAX_SKIPS_IN_A_ROW = 25  # more than float16's loss scale needs to settle

log = logging.getLogger(__name__)


class Meter:
    def __init__(self) -> None:
        self._sums: dict[str, Metric] = {}

    def add(self, metrics: Metrics) -> None:
        for name, metric in metrics.items():
            total, weight = (each.detach() if isinstance(each, Tensor) else each for each in metric)
            before = self._sums.get(name, Metric(0.0, 0.0))
            self._sums[name] = Metric(before.total + total, before.weight + weight)

    def take(self, world: World) -> Metrics:
        """Returns the sums over all ranks since the last call, and resets them."""
        joint = Meter()
        for sums in world.gather({name: Metric(*map(float, metric)) for name, metric in self._sums.items()}):
            joint.add(sums)
        self._sums = {}
        return joint._sums


def means(metrics: Metrics) -> dict[str, float]:
    return {name: float(total / weight) for name, (total, weight) in metrics.items() if weight and name != FRAMES}


class SkippedUpdates:
    """Reports the updates that were skipped for a non-finite gradient, and stops a run that no longer learns."""

    def __init__(self) -> None:
        self._pending: list[tuple[int, list[str], Tensor]] = []
        self._in_a_row = 0

    def add(self, update: int, cut_ids: list[str], norms: list[Tensor]) -> None:
        self._pending.append((update, cut_ids, torch.stack(norms).isfinite().all()))

    def check(self, world: World) -> None:
        pending, self._pending = self._pending, []
        for update, cut_ids, finite in pending:
            self._in_a_row = 0 if finite else self._in_a_row + 1
            if self._in_a_row:
                cuts = ", ".join(dict.fromkeys(cut_ids))
                log.warning("skipped update %d: its gradient is not finite. Rank %d had %s", update, world.rank, cuts)
            if self._in_a_row >= MAX_SKIPS_IN_A_ROW:
                raise UserError(
                    f"{self._in_a_row} updates in a row had a NaN or infinite gradient; the checkpoints are untouched. "
                    "Check the cuts named above, lower --base-lr, or change --dtype"
                )
