"""Measuring the throughput and memory of a benchmark's two sides: ours, and the upstream peer."""

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from greenlet import getcurrent, greenlet
from torch import nn

from tts_core.base.seeds import derive_seed

Work = TypeVar("Work")
Net = TypeVar("Net", bound=nn.Module)


@dataclass(frozen=True)
class Setup:
    device: torch.device
    sizes: str
    """The key in each row's SIZES: cuda, cpu or tiny."""
    compile: bool
    profile: bool
    folder: Path
    """A scratch folder, which is empty at the start of each benchmark."""

    @property
    def takes_turns(self) -> bool:
        """A GPU may not hold both sides at once, and only one profiler can run."""
        return self.device.type == "cpu" and not self.profile


class Repeats(NamedTuple):
    warm_up: int
    timed: int


ONCE = Repeats(0, 1)


class Figures(NamedTuple):
    per_s: float
    warm_up_s: float
    peak_gib: float | None
    data_wait: float
    """The fraction of the timed period that was spent waiting for the next input."""


class Comparison(NamedTuple):
    unit: str
    ours: Figures
    peer: Figures


def side_by_side(unit: str, setup: Setup, ours: Callable[[], Figures], peer: Callable[[], Figures]) -> Comparison:
    """Runs both sides, each of which loops over a Stopwatch with the same repeats.

    A CPU's speed drifts, and its allocator learns from whoever ran before. So there the sides take turns, one piece of
    work each. They are greenlets, since a side may be the real training loop, and threads would not share a heap.
    """
    torch.compiler.reset()
    if not setup.takes_turns:
        return Comparison(unit, ours(), peer())
    first, second = greenlet(ours), greenlet(peer)
    for side in (first, second):
        side.switch()  # it builds its network and warms up
    gc.disable()  # or one side would pay for collecting what both have left
    try:
        # Whoever meets a new shape first pays for its kernels and its memory, so the order alternates.
        for order in cycle([(first, second), (second, first)]):
            for side in (first, second):
                side.switch()  # it loads its next piece, which the peer may take from us
            are_done = [side.switch() for side in order]
            if all(are_done):
                break
    finally:
        gc.enable()
    peer_figures = second.switch()  # the later side ends first, so that each restores the signal handlers that it found
    return Comparison(unit, first.switch(), peer_figures)


class Stopwatch:
    """Measures throughput and peak memory. Create it before the network, so that the weights are counted.

    On a CPU it counts the process's CPU time, which other programs hardly change.
    """

    figures: Figures

    def __init__(self, setup: Setup, repeats: Repeats) -> None:
        self._setup, self._repeats = setup, repeats
        self._started: float | None = None
        gc.collect()
        self._peak_gib = _watch_gpu_memory(setup.device) if setup.device.type == "cuda" else _watch_host_memory()
        self._clock = time.perf_counter if setup.device.type == "cuda" else time.process_time
        self._away_s = 0.0

    def start(self) -> None:
        """Begin the warm-up now, rather than with the first piece of work."""
        self._started = self._now()

    def over(self, work: Iterable[Work], amount: Callable[[Work], float]) -> Iterator[Work]:
        """Yields the warm-up and timed items of `work`, and times the loop that consumes them."""
        work, started = iter(work), self._started or self._now()
        if self._setup.device.type == "cuda":  # leave out the loop's one check of compiled blocks against eager ones
            torch.cuda.reset_peak_memory_stats(self._setup.device)
        yield from islice(work, self._repeats.warm_up)
        own_peak_gib = self._peak_gib()  # once the turns begin, the peak is of both sides
        profiler = torch.profiler.profile() if self._setup.profile else None
        if profiler:
            profiler.start()
        warm, done, waited_s = self._now(), 0.0, 0.0
        for _ in range(self._repeats.timed):
            self._give_way(is_done=False)
            asked = self._clock()
            piece = next(work)
            waited_s += self._clock() - asked
            done += amount(piece)
            self._give_way(is_done=False)
            yield piece
        timed_s = self._now() - warm
        peak_gib = own_peak_gib if self._setup.takes_turns else self._peak_gib()
        self.figures = Figures(done / timed_s, warm - started, peak_gib, waited_s / timed_s)
        self._give_way(is_done=True)
        if profiler:
            profiler.stop()
            order = f"self_{self._setup.device.type}_time_total"
            print(profiler.key_averages().table(order, row_limit=15), file=sys.stderr)

    def _give_way(self, is_done: bool) -> None:
        if referee := getcurrent().parent:
            left = self._clock()
            with torch.enable_grad():  # the sides share a thread, and so this setting
                referee.switch(is_done)
            self._away_s += self._clock() - left

    def _now(self) -> float:
        torch.get_device_module(self._setup.device).synchronize(self._setup.device)
        return self._clock() - self._away_s


@torch.no_grad()
def randomized(net: Net) -> Net:
    """Fills `net` with random weights, since new models have zero-initialised layers.

    Parameters of the same name and shape get the same values in every network.
    """
    for name, weight in net.named_parameters():
        scale = (weight.numel() / len(weight)) ** -0.5 if weight.ndim > 1 else 0.1
        weight.normal_(std=scale, generator=torch.Generator().manual_seed(derive_seed(name)))
    return net


def _watch_gpu_memory(device: torch.device) -> Callable[[], float]:
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats(device)
    return lambda: torch.cuda.max_memory_allocated(device) / 2**30


def _watch_host_memory() -> Callable[[], float | None]:
    """Returns a function that gives the peak growth of resident memory in GiB, or None except on Linux with glibc."""

    def gib(field: str) -> float:
        return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 2**20

    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
        before = gib("VmRSS")
        return lambda: gib("VmHWM") - before
    return lambda: None
