"""Speeding up inference with CUDA graphs, and with torch.compile once a job has run long enough to benefit."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import torch
from torch import nn

from tts_core.base.compiling import CompiledBlocks
from tts_core.base.cuda_graphs import CudaGraphs


class TunedNetwork:
    """Calls `network`, and compiles its `blocks` after `min_calls` calls. A GPU replays CUDA graphs from the start.

    Capturing a graph costs about one call, but compiling costs many seconds, and a job's length is not known in
    advance. Pad the inputs to lengths from `bucket`, so that graphs are reused.
    """

    def __init__(
        self, network: Callable[..., Any], blocks: Sequence[nn.Module], device: torch.device, min_calls: int
    ) -> None:
        self._network, self._blocks, self._min_calls, self._calls = network, blocks, min_calls, count()
        self.graphs = CudaGraphs(device) if device.type == "cuda" else None

    def __call__(self, *args: Any) -> Any:
        if next(self._calls) == self._min_calls:
            CompiledBlocks(self._blocks, check_outputs=True)
            if self.graphs:
                self.graphs.clear()
        return self.graphs.call(self._network, *args) if self.graphs else self._network(*args)
