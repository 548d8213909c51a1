"""Putting stored weights into a module."""

from pathlib import Path

import torch
from torch import Tensor, nn

from tts_core.errors import UserError

Weights = dict[str, Tensor]


def load_weights(module: nn.Module, weights: Weights, source: str | Path) -> None:
    """Load strictly."""
    check_weights(module, weights, source)
    module.load_state_dict(weights)


def check_weights(module: nn.Module, weights: Weights, source: str | Path) -> None:
    """Compare names and shapes, with a short message about the first misfit. `module` may be on the meta device."""
    wanted = module.state_dict()
    problems = [f"{name} is missing" for name in wanted if name not in weights]
    for name, weight in weights.items():
        if name not in wanted:
            problems.append(f"{name} is not part of the model")
        elif weight.shape != wanted[name].shape:
            problems.append(f"{name} has shape {list(weight.shape)}, not {list(wanted[name].shape)}")
    if problems:
        more = f" (and {len(problems) - 1} more)" if len(problems) > 1 else ""
        raise UserError(f"{source} does not fit the model: {problems[0]}{more}")


def grow_rows(weights: Weights, module: nn.Module, *names: str) -> Weights:
    """Lengthen the embeddings `names` to the size that they have in `module`, keeping the old rows.

    New rows are drawn around the old rows' mean with their spread, so that they suit the layers that follow.
    """
    grown = dict(weights)
    for name in names:
        old = weights[name].float()
        noise = torch.randn(len(module.get_parameter(name)) - len(old), old.shape[1])
        grown[name] = torch.cat([old, old.mean(dim=0) + old.std() * noise])
    return grown
