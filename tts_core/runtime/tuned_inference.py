"""Compiling a network for inference, once a job has run long enough to benefit."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from torch import nn

from tts_core.runtime.compiling import CompiledBlocks


class TunedNetwork:
    """Calls `network`, and compiles its `blocks` after `min_calls` calls. A job's length is not known in advance."""

    def __init__(
        self, network: Callable[..., Any], blocks: Sequence[nn.Module], min_calls: int, cuda_graphs: bool = False
    ) -> None:
        self._network, self._blocks, self._min_calls, self._cuda_graphs = network, blocks, min_calls, cuda_graphs
        self._calls = count()

    def __call__(self, *args: Any) -> Any:
        if next(self._calls) == self._min_calls:
            CompiledBlocks(self._blocks, check_outputs=True, cuda_graphs=self._cuda_graphs)
        return self._network(*args)
