"""Running averages of the model's weights."""

import torch
from torch import nn

from tts_core.checkpoint.weights import Weights
from tts_core.train.config import is_due

_EMA_PERIOD = 10
_EMA_COPIES_UNTIL = 100


class Averages:
    """Keeps icefall's `model_avg`, the mean of a snapshot taken every `period` updates, and F5-TTS's EMA.

    Both stay on the model's device, so that updating them needs no GPU synchronisation.
    """

    def __init__(self, module: nn.Module, period: int, ema_decay: float) -> None:
        self._module, self._period, self._ema_decay = module, period, ema_decay
        self.kept: dict[str, Weights] = {}
        """The averaged weights, by their keys in a checkpoint."""
        if period:  # a window's average is the small difference of two long sums, so float32 is too coarse
            self.kept["model_avg"] = {
                name: weight.to(torch.float64 if weight.is_floating_point() else weight.dtype, copy=True)
                for name, weight in module.state_dict().items()
            }
        if ema_decay:
            self.kept["model_ema"] = {name: weight.clone() for name, weight in module.state_dict().items()}

    def update(self, update: int) -> None:
        if is_due(update, self._period):
            self._move_towards_model("model_avg", self._period / update)
        if self._ema_decay and is_due(update, _EMA_PERIOD):
            decay = min(self._ema_decay, 1 - max(update - _EMA_COPIES_UNTIL, 1) ** (-2 / 3))
            self._move_towards_model("model_ema", 1 - decay)

    def load(self, key: str, weights: Weights | None) -> None:
        """Loads a stored average.

        Without `weights`, or in rows that they lack, it keeps its copy of the model's weights.
        """
        if weights and key in self.kept:
            for name, stored in weights.items():
                average = self.kept[key][name]
                (average[: len(stored)] if stored.ndim else average).copy_(stored)

    def _move_towards_model(self, key: str, share: float) -> None:
        averages, weights = [], []
        for name, weight in self._module.state_dict().items():
            if weight.is_floating_point():
                averages.append(self.kept[key][name])
                weights.append(weight)
            else:
                self.kept[key][name].copy_(weight)
        if key == "model_ema":
            torch._foreach_lerp_(averages, weights, share)
        else:  # lerp takes one dtype, and so would need a second copy of the model in float64
            torch._foreach_mul_(averages, 1 - share)
            torch._foreach_add_(averages, weights, alpha=share)
