"""The pretrained model that a run started from, so that the run is not resumed as if it came from another."""

from collections.abc import Mapping
from typing import Any, TypedDict

import torch
from torch import nn

ORIGIN = "started_from"
_FLAGS = ("pretrained_model_path", "llm_model_name_or_path")


class Origin(TypedDict):
    name: str
    sample: list[float] | None
    """The first value of each weight. It tells the model wherever that is kept, and whatever rows the run has added."""


def origin_of(flags: Mapping[str, Any], model: nn.Module) -> Origin | None:
    """Returns the origin of a model that has not been trained yet, or None if it is a new one."""
    if not (name := next((str(flags[flag]) for flag in _FLAGS if flags.get(flag)), None)):
        return None
    first = [weight.detach().flatten()[:1].float() for weight in model.parameters()]
    return Origin(name=name, sample=torch.cat(first).tolist())


def origin_difference(given: Origin | None, stored: Origin | None) -> str | None:
    """Says why the run did not start from the given model. A run may be resumed without naming any."""
    if not given:
        return None
    if not stored:
        return "it did not start from a pretrained model"
    # Most must be equal, and not all: a task may add weights of its own, or compute some from the stored ones.
    equal = [new == old for new, old in zip(given["sample"] or (), stored["sample"] or (), strict=False) if new or old]
    if 2 * sum(equal) >= len(equal):
        return None
    if given["name"] == stored["name"]:
        return f"it started from other weights than {given['name']} has now"
    return f"it started from {stored['name']}, not from {given['name']}"
