"""Optimizers, and learning rates as pure functions of the update."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from tts_core.config import check_at_least
from tts_core.errors import UserError, require
from tts_core.train.muon import Muon


@dataclass(frozen=True)
class OptimConfig:
    optimizer: Literal["adamw", "adamw8bit", "muon"] = "adamw"
    base_lr: float = 1e-4
    """The learning rate at the end of the warm-up."""
    warmup_steps: int = 0
    """Updates over which the rate rises from zero."""
    decay_steps: int | None = None
    """Updates after the warm-up over which it falls. By default, until --max-steps or --num-epochs."""
    decay: Literal["linear", "cosine", "none"] = "linear"
    halve_every: int = 0
    """Also halve the rate each time this many updates have been made. 0 is off."""
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.01
    max_grad_norm: float = 1.0
    """Clip the gradient to this norm. 0 is off."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "base_lr", "warmup_steps", "halve_every", "weight_decay", "max_grad_norm")
        check_at_least(self, 1, "decay_steps")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise UserError(f"--betas must be at least 0 and below 1, not {self.betas}")

    def learning_rate(self, step: int, total_steps: int | None) -> float:
        """For the update that follows `step` others, in a run of `total_steps` if that is known."""
        halvings = step // self.halve_every if self.halve_every else 0
        return self._scheduled_rate(step, total_steps) * 0.5**halvings

    def _scheduled_rate(self, step: int, total_steps: int | None) -> float:
        if step < self.warmup_steps:
            return self.base_lr * (step + 1) / self.warmup_steps
        length = self.decay_steps or (total_steps and total_steps - self.warmup_steps)
        if self.decay == "none" or not length or length < 0:
            return self.base_lr
        # The last update of the decay is still a small one, and any after it stay at that rate.
        done = min(step - self.warmup_steps, length - 1) / length
        return self.base_lr * (1 - done if self.decay == "linear" else (1 + math.cos(math.pi * done)) / 2)

    def build(self, module: nn.Module, hidden_matrices: Sequence[nn.Parameter]) -> torch.optim.Optimizer:
        weights = [weight for weight in module.parameters() if weight.requires_grad]
        if self.optimizer == "muon":
            return Muon(weights, hidden_matrices, self.base_lr, self.betas, self.weight_decay)
        if self.optimizer == "adamw8bit":
            optim = require("bitsandbytes.optim", "adamw8bit")
            return optim.AdamW8bit(weights, self.base_lr, self.betas, weight_decay=self.weight_decay)
        return torch.optim.AdamW(weights, self.base_lr, self.betas, weight_decay=self.weight_decay, fused=True)
