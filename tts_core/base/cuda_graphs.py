"""CUDA graphs: record a function's kernels once for each shape of its inputs, and replay them with a single launch."""

import gc
import logging
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from tts_core.base.errors import first_line

Output = TypeVar("Output")

_MAX_GRAPHS = 64
_STALE_AFTER_CALLS = 1000  # a graph that has gone unused for this long makes room for a new one
_SMALLEST_STEP = 16  # tensor cores and attention kernels want multiples of 8 or 16
_LOCK = threading.RLock()  # a graph's inputs and outputs have fixed addresses, and only one can be recorded at a time

log = logging.getLogger(__name__)


def bucket(length: int, per_octave: int = 16) -> int:
    """Rounds a length up to a multiple of 16, so that few distinct shapes occur.

    At most `per_octave` buckets, a power of two, lie between a length and its double.
    """
    step = max(_SMALLEST_STEP, (1 << length.bit_length()) // (2 * per_octave))
    return length + -length % step


@dataclass
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    output: Any
    last_used: int = 0


class CudaGraphs:
    """Captures a CUDA graph for each input shape, and replays it on later calls.

    The first call with a shape runs without a graph, which also warms up cuDNN and the compiler. The second call is
    captured.

    A replay skips the function's Python code. So the function may not read a tensor on the host, and its control flow
    may depend only on its arguments' shapes and on `variant`. Random numbers still follow the global seed.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self.num_calls = self.num_replays = 0
        self._has_failed = False
        self.clear()

    def clear(self) -> None:
        """Discards the captured graphs. Call it after a change to what the function does."""
        self._seen: set[Hashable] = set()
        self._recordings: dict[Hashable, _Recording] = {}
        # All graphs can share one memory pool, since each graph's output is copied before another is replayed.
        self._pool = torch.cuda.graph_pool_handle()

    def call(self, function: Callable[..., Output], *args: Any, variant: Hashable = None) -> Output:
        """Returns `function(*args)`. Tensors may be nested in tuples, and the other arguments must be hashable."""
        leaves, layout = tree_flatten(args)
        key = (variant, *((each.shape, each.dtype) if isinstance(each, Tensor) else each for each in leaves))
        with _LOCK, torch.cuda.device(self._device):
            self.num_calls += 1
            if key in self._seen and key not in self._recordings and self._make_room():
                inputs = tree_map_only(Tensor, torch.clone, leaves)
                self._record(key, lambda: function(*tree_unflatten(inputs, layout)), inputs)
            if not (recording := self._recordings.get(key)):
                self._seen.add(key)
                return function(*args)
            for fixed, given in zip(recording.inputs, leaves, strict=True):
                if isinstance(given, Tensor):
                    fixed.copy_(given)
            recording.graph.replay()
            recording.last_used, self.num_replays = self.num_calls, self.num_replays + 1
            return tree_map_only(Tensor, torch.clone, recording.output)

    def _make_room(self) -> bool:
        """Returns whether another graph may be recorded."""
        if self._has_failed:
            return False
        if len(self._recordings) >= _MAX_GRAPHS:
            oldest = min(self._recordings, key=lambda key: self._recordings[key].last_used)
            if self.num_calls - self._recordings[oldest].last_used < _STALE_AFTER_CALLS:
                return False
            del self._recordings[oldest]
        # Graphs have a private memory pool, so there must be room for it beside the memory of uncaptured calls.
        return torch.cuda.mem_get_info()[0] > torch.cuda.max_memory_allocated()

    def _record(self, key: Hashable, run: Callable[[], Any], inputs: list[Any]) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            with self._capturing(graph):
                output = run()
        except RuntimeError as error:
            log.warning("going on without new CUDA graphs, since recording one failed: %s", first_line(error))
            self._has_failed = True
            # After an aborted capture, the random generator raises on every use until another capture completes.
            self._pool = torch.cuda.graph_pool_handle()
            with self._capturing(torch.cuda.CUDAGraph()):
                torch.zeros(1, device=self._device)
        else:
            self._recordings[key] = _Recording(graph, inputs, output)

    @contextmanager
    def _capturing(self, graph: torch.cuda.CUDAGraph) -> Iterator[None]:
        """Captures like torch.cuda.graph, but without emptying the allocator's cache each time."""
        gc_was_enabled = gc.isenabled()
        gc.disable()  # garbage-collecting another graph would break the capture
        torch.clear_autocast_cache()  # a weight that was cast outside of the graph would not outlive it
        try:
            with torch.cuda.stream(self._stream):
                # The data loader's thread keeps pinning memory, which the default capture mode forbids.
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    yield
                except BaseException:
                    with suppress(RuntimeError):  # this error would hide the original one
                        graph.capture_end()
                    raise
                graph.capture_end()
        finally:
            torch.clear_autocast_cache()
            if gc_was_enabled:
                gc.enable()
