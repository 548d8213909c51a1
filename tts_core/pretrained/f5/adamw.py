"""Another trainer's AdamW state, by parameter name."""

from typing import Any

from torch import Tensor, nn

from tts_core.base.errors import UserError

_MOMENTS = ("exp_avg", "exp_avg_sq")
START_AFRESH = "leave out --continue-training to fine-tune from its weights"


def named_moments(optimizer: Any, model: nn.Module, source: str) -> dict[str, dict[str, Tensor]]:
    """Returns the AdamW state of each parameter, keyed by the parameter's name.

    An optimizer numbers its parameters in the model's order, and our F5 has the same order as F5-TTS.
    """
    states = optimizer.get("state") if isinstance(optimizer, dict) else None
    if not states or not all({"step", *_MOMENTS} <= state.keys() for state in states.values()):
        raise UserError(f"{source} holds no AdamW state (ScaledAdam's and 8-bit AdamW's won't do): {START_AFRESH}")
    parameters = dict(model.named_parameters())
    found = {number: [state[key].shape for key in _MOMENTS] for number, state in states.items()}
    wanted = {number: [weight.shape for _ in _MOMENTS] for number, weight in enumerate(parameters.values())}
    if found != wanted or len(optimizer.get("param_groups", ())) != 1:
        raise UserError(f"the optimizer in {source} does not cover the whole model in one group: {START_AFRESH}")
    return {name: {key: states[number][key] for key in ("step", *_MOMENTS)} for number, name in enumerate(parameters)}
