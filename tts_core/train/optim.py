"""The optimizers to choose from."""

from collections.abc import Sequence

import torch
from torch import nn

from tts_core.base.errors import require
from tts_core.train.config import OptimConfig
from tts_core.train.muon import Muon


def build_optimizer(
    config: OptimConfig, module: nn.Module, hidden_matrices: Sequence[nn.Parameter]
) -> torch.optim.Optimizer:
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    if config.optimizer == "muon":
        return Muon(weights, hidden_matrices, config.base_lr, config.betas, config.weight_decay)
    if config.optimizer == "adamw8bit":
        optim = require("bitsandbytes.optim", "adamw8bit")
        return optim.AdamW8bit(weights, config.base_lr, config.betas, weight_decay=config.weight_decay)
    return torch.optim.AdamW(weights, config.base_lr, config.betas, weight_decay=config.weight_decay, fused=True)
