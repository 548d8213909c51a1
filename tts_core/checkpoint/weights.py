"""Loading stored weights into a module."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tts_core.base.errors import UserError, first_line
from tts_core.text.frontends.nearest import nearest_token
from tts_core.text.vocabulary import Vocabulary

Weights = dict[str, Tensor]
Module = TypeVar("Module", bound=nn.Module)


def load_weights(module: nn.Module, weights: Weights, source: str | Path) -> None:
    """Loads `weights` strictly, with a short error if a name or a shape does not match."""
    check_weights(module, weights, source)
    module.load_state_dict(weights)


def build_with_weights(weights: Weights, build: Callable[[], Module], name: str, source: str) -> Module:
    """Returns a new module with `weights` loaded.

    Shapes are checked on the meta device first, so that a wrong size in a config allocates no memory.
    """
    try:
        with torch.device("meta"):
            check_weights(build(), weights, source)
    except (TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        raise UserError(f"the config of {source} describes no {name} ({first_line(error)})") from error
    module = build()
    module.load_state_dict(weights)
    return module


def check_weights(module: nn.Module, weights: Weights, source: str | Path) -> None:
    """Raises a UserError about the first name or shape that does not match. `module` may be on the meta device."""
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


def store_tied_once(module: Module) -> Module:
    """Makes the module's state dict hold a tied weight under its first name only, as transformers' files do.

    Averages then keep one copy of it, and safetensors, which refuses shared memory, can store it.
    """
    aliases = dict(module.named_parameters(remove_duplicate=False)).keys() - dict(module.named_parameters()).keys()

    def drop(_module: nn.Module, weights: Weights, prefix: str, _metadata: Any) -> None:
        for name in aliases:
            del weights[prefix + name]

    def ignore_missing_aliases(_module: nn.Module, incompatible: Any) -> None:
        incompatible.missing_keys[:] = [name for name in incompatible.missing_keys if name not in aliases]

    module.register_state_dict_post_hook(drop)
    module.register_load_state_dict_post_hook(ignore_missing_aliases)
    return module


def with_nearest_rows(weights: Weights, names: Iterable[str], old: Vocabulary, new: Vocabulary) -> Weights:
    """Returns `weights` with the embedding tables `names` changed from the vocabulary `old` to `new`.

    A token that `old` lacks or never heard gets the row of its nearest heard one. If none is like it, its row is
    sampled with the heard rows' mean and standard deviation. Rows before the tokens', such as F5's filler, stay.
    """
    nearest = [nearest_token(token, old) for token in new.tokens]
    sources = old.ids(token or old.tokens[0] for token in nearest)
    is_unlike = torch.tensor([token is None for token in nearest])[:, None]
    changed, generator = dict(weights), torch.Generator().manual_seed(0)
    for name in names:
        leading, rows = weights[name].cpu().split([len(weights[name]) - len(old), len(old)])
        heard = rows[sorted(old.ids(old.heard))].float()
        sampled = heard.mean(dim=0) + heard.std() * torch.randn(len(new), rows.shape[1], generator=generator)
        changed[name] = torch.cat([leading, torch.where(is_unlike, sampled.to(rows), rows[sources])]).to(weights[name])
    return changed
