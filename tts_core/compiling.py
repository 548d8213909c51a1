"""torch.compile where it works and pays, and the few lengths that compiled code should meet."""

import logging
from collections.abc import Iterable
from functools import cache
from itertools import count

import torch
from torch import nn

from tts_core.errors import first_line

MIN_CALLS = 500
"""Where a pass takes some tenths of a second, these take about as long as compiling it."""
_MAX_VERSIONS = 64  # of one class's forward. torch's 8 would leave most of BigVGAN's 18 kinds of block eager
_SMALLEST_STEP = 16  # tensor cores and attention kernels want multiples of 8 or 16

log = logging.getLogger(__name__)


def compile_blocks(
    blocks: Iterable[nn.Module],
    device: torch.device,
    num_calls: float | None = None,
    *,
    min_calls: int = MIN_CALLS,
    cuda_graphs: bool = False,
) -> None:
    """Compile in place, so the names in checkpoints do not change. A size that changes once is symbolic from then on.

    Fewer than `min_calls` of a block would not repay that. A job that knows its `num_calls` compiles now or never.
    Otherwise each block runs eager until it has been called that often.

    `cuda_graphs` replays one recording a shape: give such a block lengths from `bucket`, and copy whatever output
    must outlive the next call.
    """
    if num_calls is not None and num_calls < min_calls:
        log.info("Not compiling: %d steps would not repay it, as %d or more do", num_calls, min_calls)
        return
    mode = "reduce-overhead" if cuda_graphs and device.type == "cuda" else None
    for block in blocks:
        if num_calls is None and min_calls:
            _compile_later(block, device, mode, min_calls)
        else:
            _compile(block, device, mode)


def is_compiled(module: nn.Module) -> bool:
    """Whether any part of it is."""
    return any(part._compiled_call_impl is not None for part in module.modules())


def bucket(length: int, per_octave: int = 16) -> int:
    """Round up to a multiple of 16, of which only `per_octave` (a power of two) lie between a length and its double."""
    step = max(_SMALLEST_STEP, (1 << length.bit_length()) // (2 * per_octave))
    return length + -length % step


def _compile_later(block: nn.Module, device: torch.device, mode: str | None, after_calls: int) -> None:
    calls = count(1)

    def note_call(*_: object) -> None:
        if next(calls) == after_calls:
            hook.remove()
            _compile(block, device, mode)

    hook = block.register_forward_pre_hook(note_call)


def _compile(block: nn.Module, device: torch.device, mode: str | None) -> None:
    if _can_compile(device):
        torch._dynamo.config.recompile_limit = _MAX_VERSIONS
        block.compile(mode=mode)


@cache
def _can_compile(device: torch.device) -> bool:
    """Found by trying, since a C++ compiler, Python's headers, Triton or a recent enough GPU may each be missing."""
    try:
        torch.compile(lambda x: x + 1)(torch.ones(2, device=device))
    except RuntimeError as error:
        log.warning("running eager, since torch.compile does not work on this machine: %s", first_line(error))
        return False
    return True
