"""Comparing compiled blocks with eager ones on a real batch, before training relies on them."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext

import torch
from torch import Tensor, nn

from tts_core.base.errors import first_line
from tts_core.base.seeds import derive_seed
from tts_core.runtime.compiling import CompiledBlocks, relative_error
from tts_core.runtime.distributed import World

TOLERANCE = 0.1
"""The relative error allowed in a role's loss and gradient. Half precision changes a gradient by some percent."""
LAYER_TOLERANCE = 0.5
"""The same for each layer of a block, whose small share of the role's gradient could hide a wrong kernel."""
_ZERO_WEIGHT_STD = 0.02

Backward = Callable[[], Mapping[str, Tensor]]
"""A function that runs the batch forward and backward, and returns each role's loss."""
_Results = dict[tuple[str, float], list[Tensor]]
"""The tensors to compare, by their name and tolerance."""

log = logging.getLogger(__name__)


def check_compiled(
    compiled: CompiledBlocks, modules: Mapping[str, nn.Module], backward: Backward, world: World
) -> None:
    """Switches all ranks to eager mode if the compiled pass fails or differs on any. The modules are left unchanged.

    Compiled dropout samples other masks than eager dropout. So the batch runs twice in eager mode, with different
    masks, and the tolerance is widened in proportion to the difference between those two runs.
    """

    def run(dropout_seed: int, is_eager: bool) -> _Results | None:
        try:
            with (
                compiled.paused() if is_eager else nullcontext(),
                _per_block_seeds(compiled.blocks, world.device, dropout_seed),
                leaving_no_trace(modules),
            ):
                torch.manual_seed(0)
                return _results(modules, compiled.blocks, backward())
        except torch.OutOfMemoryError:  # a batch may fit only when compiled; if not, the first update will say so
            return None
        except Exception as error:  # the backward pass is compiled when it first runs, and can fail in many ways
            if is_eager:
                raise
            compiled.give_up(first_line(error))
            return None

    with _without_zero_weights(modules):
        expected, redrawn, found = run(0, is_eager=True), run(1, is_eager=True), run(2, is_eager=False)
    if expected and redrawn and found:
        for (name, tolerance), wanted in expected.items():
            error, dropout_error = (relative_error(each[name, tolerance], wanted) for each in (found, redrawn))
            log.debug("Compiled, %s is %.2g off; other dropout masks move it by %.2g", name, error, dropout_error)
            if error > tolerance + 2 * dropout_error:
                compiled.give_up(f"on the first batch, {name} is {error:.0%} off the eager one")
    elif not compiled.problem:
        log.warning("the compiled blocks are unchecked, since there is no memory to compare them with eager ones")
    for rank, problem in enumerate(world.gather(compiled.problem)):
        if problem:
            compiled.give_up(f"{problem} (on rank {rank})")


@contextmanager
def leaving_no_trace(modules: Mapping[str, nn.Module]) -> Iterator[None]:
    """Clears the gradients and restores the buffers when the block ends."""
    buffers = [(buffer, buffer.clone()) for module in modules.values() for buffer in module.buffers()]
    try:
        yield
    finally:
        for module in modules.values():
            module.zero_grad()
        for buffer, before in buffers:
            buffer.copy_(before)


def _results(modules: Mapping[str, nn.Module], blocks: Sequence[nn.Module], losses: Mapping[str, Tensor]) -> _Results:
    results, layers = {}, {layer for block in blocks for layer in block.children()}
    for role, loss in losses.items():
        results[f"the {role}'s loss", TOLERANCE] = [loss]
        results[f"the {role}'s gradient", TOLERANCE] = _gradients(modules[role])
        for name, layer in modules[role].named_modules():
            if layer in layers and (gradients := _gradients(layer)):
                results[f"the gradient of {name}", LAYER_TOLERANCE] = gradients
    return results


def _gradients(module: nn.Module) -> list[Tensor]:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    return [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]


@contextmanager
def _without_zero_weights(modules: Mapping[str, nn.Module]) -> Iterator[None]:
    """Temporarily fills all-zero weights with small random values.

    A new model's gates and last layer are zero, so no block would affect the loss, and even a wrong kernel would pass
    the check.
    """
    weights = [weight.detach() for module in modules.values() for weight in module.parameters() if not weight.any()]
    torch.manual_seed(0)
    for weight in weights:
        weight.normal_(std=_ZERO_WEIGHT_STD)
    try:
        yield
    finally:
        for weight in weights:
            weight.zero_()


@contextmanager
def _per_block_seeds(blocks: Sequence[nn.Module], device: torch.device, seed: int) -> Iterator[None]:
    """Seeds each block separately, so that random numbers outside them, such as F5's noise, match in every pass."""
    generator = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
    seeds, outer_states = {block: derive_seed(seed, number) for number, block in enumerate(blocks)}, []

    def enter(block: nn.Module, *_: object) -> None:
        outer_states.append(generator.get_state())
        generator.manual_seed(seeds[block])

    def leave(*_: object) -> None:
        generator.set_state(outer_states.pop())

    with ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(enter))
            hooks.enter_context(block.register_forward_hook(leave, always_call=True))
        yield
