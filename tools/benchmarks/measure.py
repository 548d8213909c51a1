"""Measuring the throughput and memory of one implementation in a benchmark: ours, or the upstream peer's."""

import ctypes
import gc
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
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


class Stopwatch:
    """Measures throughput and peak memory. Create it before the network, so that the weights are counted."""

    figures: Figures

    def __init__(self, setup: Setup, repeats: Repeats) -> None:
        self._setup, self._repeats = setup, repeats
        self._started: float | None = None
        torch.compiler.reset()
        gc.collect()
        self._peak_gib = _watch_gpu_memory(setup.device) if setup.device.type == "cuda" else _watch_host_memory()

    def start(self) -> None:
        """Begin the warm-up now, rather than with the first piece of work."""
        self._started = self._now()

    def over(self, work: Iterable[Work], amount: Callable[[Work], float]) -> Iterator[Work]:
        """Yields the warm-up and timed items of `work`, and times the loop that consumes them."""
        work, started = iter(work), self._started or self._now()
        if self._setup.device.type == "cuda":  # leave out the loop's one check of compiled blocks against eager ones
            torch.cuda.reset_peak_memory_stats(self._setup.device)
        yield from islice(work, self._repeats.warm_up)
        profiler = torch.profiler.profile() if self._setup.profile else None
        if profiler:
            profiler.start()
        warm, done, waited_s = self._now(), 0.0, 0.0
        for _ in range(self._repeats.timed):
            asked = time.perf_counter()
            piece = next(work)
            waited_s += time.perf_counter() - asked
            done += amount(piece)
            yield piece
        timed_s = self._now() - warm
        self.figures = Figures(done / timed_s, warm - started, self._peak_gib(), waited_s / timed_s)
        if profiler:
            profiler.stop()
            order = f"self_{self._setup.device.type}_time_total"
            print(profiler.key_averages().table(order, row_limit=15), file=sys.stderr)

    def _now(self) -> float:
        torch.get_device_module(self._setup.device).synchronize(self._setup.device)
        return time.perf_counter()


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
