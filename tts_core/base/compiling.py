"""torch.compile for a model's repeated blocks, with a way back to eager code when it fails."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from tts_core.base.errors import first_line

OUTPUT_TOLERANCE = 0.05
"""How far a compiled block's output may be from the eager one, relative to its norm. bfloat16 rounds by about 0.004."""
_MAX_VERSIONS = 64  # of one class's forward. torch's limit of 8 would leave most of a GAN's convolution stacks eager

log = logging.getLogger(__name__)


def wants_compiling(flag: bool | None, device: torch.device) -> bool:
    """What --compile means on this device. docs/performance.md has the measurements behind the default."""
    return device.type == "cuda" if flag is None else flag


class CompiledBlocks:
    """Compiles modules in place, so the names in checkpoints do not change. After any failure, they all run eager."""

    def __init__(self, blocks: Iterable[nn.Module], *, dynamic: bool = True, check_outputs: bool = False) -> None:
        """`dynamic` compiles once for all input sizes. Otherwise a size is symbolic only after it has changed.

        `check_outputs` also runs each block's first call eager, and compares. It suits blocks that keep no state and
        draw no random numbers.
        """
        torch._dynamo.config.recompile_limit = _MAX_VERSIONS
        torch._dynamo.config.specialize_float = True  # an epsilon or a dropout rate is no size
        # DDP shares gradients between the blocks already. Dynamo would split each one at DDP's bucket size.
        torch._dynamo.config.optimize_ddp = False
        self.blocks = list(blocks)
        self.problem: str | None = None
        """Why the blocks run eager, if they do."""
        self.is_paused = False
        for block in self.blocks:
            block.forward = _CompiledForward(self, block.forward, dynamic, check_outputs)

    def give_up(self, problem: str) -> None:
        """Run eager from now on, and say so once."""
        if self.problem is None:
            self.problem = problem
            log.warning("running eager, since torch.compile failed: %s. --compile False skips the attempt", problem)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Run eager within the block."""
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = False


class _CompiledForward:
    def __init__(self, owner: CompiledBlocks, eager: Callable[..., Any], dynamic: bool, check_output: bool) -> None:
        self.owner, self._eager, self._check_output = owner, eager, check_output
        self._compiled = torch.compile(eager, dynamic=dynamic or None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.owner.problem or self.owner.is_paused:
            return self._eager(*args, **kwargs)
        try:
            output = self._compiled(*args, **kwargs)
        except torch.OutOfMemoryError:
            raise
        except (RuntimeError, AssertionError) as error:  # a missing compiler or Triton, or a fault of theirs
            output = self._eager(*args, **kwargs)  # first, since an error that eager code shares is not the compiler's
            self.owner.give_up(first_line(error))
            return output
        if self._check_output:
            self._check_output, expected = False, self._eager(*args, **kwargs)
            if (error_share := relative_error(tree_leaves(output), tree_leaves(expected))) > OUTPUT_TOLERANCE:
                self.owner.give_up(f"a compiled block's output is {error_share:.0%} off the eager one")
                return expected
        return output


def is_compiled(module: nn.Module) -> bool:
    """Whether any part of the module runs compiled."""
    return any(
        isinstance(part.forward, _CompiledForward) and not part.forward.owner.problem for part in module.modules()
    )


def relative_error(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The norm of the difference over that of `expected`. It is infinite if only `found` has a NaN or an infinity."""
    distance = float(nn.utils.get_total_norm([a.float() - b.float() for a, b in zip(found, expected, strict=True)]))
    size = float(nn.utils.get_total_norm([each.float() for each in expected]))
    if distance == 0 or not math.isfinite(size):
        return 0.0
    return distance / size if size and math.isfinite(distance) else math.inf
