"""torch.compile for a model's repeated blocks, with a fallback to eager mode when it fails."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from tts_core.base.errors import first_line

OUTPUT_TOLERANCE = 0.05
"""How far a compiled block's output may be from the eager one, relative to its norm. bfloat16 rounds by about 0.004."""
# The recompile limit for one class's forward. torch's default of 8 would leave most of a GAN's convolution stacks
# eager.
_RECOMPILE_LIMIT = 64
_SMALLEST_STEP = 16  # tensor cores and attention kernels want multiples of 8 or 16

log = logging.getLogger(__name__)


def wants_compiling(flag: bool | None, device: torch.device) -> bool:
    """Returns whether to compile on this device. docs/performance.md has the measurements behind the default."""
    return device.type == "cuda" if flag is None else flag


def bucket(length: int, per_octave: int = 16) -> int:
    """Rounds a length up to a multiple of 16, so that few distinct shapes occur.

    At most `per_octave` buckets, a power of two, lie between a length and its double.
    """
    step = max(_SMALLEST_STEP, (1 << length.bit_length()) // (2 * per_octave))
    return length + -length % step


class CompiledBlocks:
    """Compiles modules in place, so the names in checkpoints do not change. After any failure, they all run eager."""

    def __init__(
        self,
        blocks: Iterable[nn.Module],
        *,
        dynamic: bool = True,
        check_outputs: bool = False,
        cuda_graphs: bool = False,
    ) -> None:
        """With `dynamic`, a block compiles once for all input sizes. Otherwise a size turns symbolic once it changes.

        With `check_outputs`, each block's first call also runs in eager mode, and the outputs are compared. That suits
        blocks that draw no random numbers, and whose only state is in their arguments.

        With `cuda_graphs`, torch records a CUDA graph for each input shape. Give such a block lengths from `bucket`,
        and copy any output that must outlive its next call.
        """
        torch._dynamo.config.recompile_limit = _RECOMPILE_LIMIT
        # Floats, such as an epsilon or a dropout rate, need not be symbolic.
        torch._dynamo.config.specialize_float = True
        # DDP already all-reduces gradients between the blocks. With this option on, Dynamo would also split each
        # block's graph at DDP's bucket size.
        torch._dynamo.config.optimize_ddp = False
        self.blocks = list(blocks)
        self.problem: str | None = None
        """The reason why the blocks fell back to eager mode, or None if they did not."""
        self.is_paused = False
        for block in self.blocks:
            compiled = torch.compile(
                block.forward, dynamic=dynamic or None, mode="reduce-overhead" if cuda_graphs else None
            )
            block.forward = _CompiledForward(self, block.forward, compiled, check_outputs)

    def give_up(self, problem: str) -> None:
        """Falls back to eager mode for good, and logs one warning."""
        if self.problem is None:
            self.problem = problem
            log.warning("running eager, since torch.compile failed: %s. --compile False skips the attempt", problem)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Runs the blocks in eager mode inside the `with` statement."""
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False


class _CompiledForward:
    def __init__(
        self, owner: CompiledBlocks, eager: Callable[..., Any], compiled: Callable[..., Any], check_output: bool
    ) -> None:
        self.owner, self._eager, self._compiled, self._check_output = owner, eager, compiled, check_output

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.owner.problem or self.owner.is_paused:
            return self._eager(*args, **kwargs)
        expected = None
        if self._check_output:  # on copies, because an LM's step writes to its cache
            copied_args, copied_kwargs = deepcopy(tree_map_only(Tensor, Tensor.detach, (args, kwargs)))
            self._check_output, expected = False, self._eager(*copied_args, **copied_kwargs)
        try:
            output = self._compiled(*args, **kwargs)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError) as error:  # the C++ compiler or Triton is missing, or has a bug
            # Before giving up: if eager mode fails too, the compiler is not at fault.
            output = self._eager(*args, **kwargs)
            self.owner.give_up(first_line(error))
            return output
        if expected is not None and (share := relative_error(_floats(output), _floats(expected))) > OUTPUT_TOLERANCE:
            self.owner.give_up(f"a compiled block's output is {share:.0%} off the eager one")
            return expected
        return output


def _floats(output: Any) -> list[Tensor]:
    """Returns the output's floating-point tensors. A sampled token may differ through rounding alone."""
    return [each for each in tree_leaves(output) if each.is_floating_point()]


def is_compiled(module: nn.Module) -> bool:
    """Returns whether any part of the module runs compiled."""
    return any(
        isinstance(part.forward, _CompiledForward) and not part.forward.owner.problem for part in module.modules()
    )


def relative_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """Returns the norm of the difference, divided by the norm of `expected`.

    The result is infinite if `found` has a NaN or an infinity and `expected` does not.
    """
    distance = float(nn.utils.get_total_norm([a.float() - b.float() for a, b in zip(found, expected, strict=True)]))
    size = float(nn.utils.get_total_norm([each.float() for each in expected]))
    if distance == 0 or not math.isfinite(size):
        return 0.0
    return distance / size if size and math.isfinite(distance) else math.inf
