"""The training state of one role (network): its DDP wrapper, optimizer and loss scaling."""

import math
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from tts_core.base.errors import UserError
from tts_core.checkpoint.continuation import Continuation
from tts_core.runtime.distributed import World
from tts_core.train.optim import build_optimizer
from tts_core.train.task import Role


class Learner:
    def __init__(self, role: Role, world: World, dtype: torch.dtype) -> None:
        self.config = role.optim
        self.module = role.module.to(world.device).train()
        self.net: nn.Module = self.module
        if world.size > 1:
            # torch 2.11 lacks the successor of broadcast_buffers; and the strides differ on axes of size 1 only.
            warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated|Grad strides do not match")
            self.net = DistributedDataParallel(self.module, broadcast_buffers=False, gradient_as_bucket_view=True)
        self.optimizer = build_optimizer(role.optim, self.module, role.hidden_matrices)
        self._anchors = [(group, [each.detach().clone() for each in group], decay) for group, decay in role.anchored]
        self.scaler = torch.amp.GradScaler(world.device.type, enabled=dtype == torch.float16)

    @property
    def learning_rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"]

    def set_learning_rate(self, lr: float) -> None:
        for group in self.optimizer.param_groups:
            group.update(lr=lr, betas=self.config.betas, weight_decay=self.config.weight_decay)

    def accumulating(self) -> AbstractContextManager[Any]:
        """Returns a context for gradient accumulation, in which DDP does not all-reduce the gradients."""
        return self.net.no_sync() if isinstance(self.net, DistributedDataParallel) else nullcontext()

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def update(self) -> Tensor:
        """Steps the optimizer unless the gradient is not finite. Returns the gradient norm, which all ranks share."""
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.module.parameters(), self.config.max_grad_norm or math.inf)
        if self.optimizer.defaults.get("fused"):  # these skip on the device, so the host need not wait for the norm
            vars(self.optimizer)["found_inf"] = (~norm.isfinite()).float()
            self.optimizer.step()
        elif norm.isfinite():
            self.optimizer.step()
        self.scaler.update()
        with torch.no_grad():
            for weights, pretrained, decay in self._anchors:
                torch._foreach_lerp_([*weights], pretrained, min(decay * self.learning_rate, 1))
        self.module.zero_grad()
        return norm

    def adopt(self, continuation: Continuation) -> None:
        """Loads another trainer's AdamW state. Rows that were added for a larger vocabulary start from zero."""
        if self.config.optimizer != "adamw":
            raise UserError("--continue-training True takes over AdamW's state, so it needs --optimizer adamw")
        for name, weight in self.module.named_parameters():
            if old := continuation.moments.get(name):
                state = {"step": torch.tensor(float(old["step"]), device=weight.device)}
                for key in ("exp_avg", "exp_avg_sq"):
                    state[key] = torch.zeros_like(weight)
                    state[key][: len(old[key])] = old[key]
                self.optimizer.state[weight] = state
