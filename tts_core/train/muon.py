"""Muon (Jordan et al., 2024) for hidden matrices, with AdamW for all else.

torch.optim.Muon takes matrices only, one at a time, and always in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5


def orthogonalize(matrices: Tensor) -> Tensor:
    """Brings the singular values of `matrices` [count, rows, columns] near 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    a, b, c = _NEWTON_SCHULZ
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    x = x.bfloat16() if x.is_cuda or torch.cpu.get_capabilities().get("avx512_bf16") else x
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.to(matrices.dtype)


class Muon(torch.optim.AdamW):
    """Muon for `matrices`, and AdamW for the other weights.

    Like fused AdamW, it skips the update when `found_inf` is set, without synchronising with the GPU.
    """

    def __init__(
        self,
        weights: Sequence[nn.Parameter],
        matrices: Sequence[nn.Parameter],
        lr: float,
        betas: tuple[float, float],
        weight_decay: float,
    ) -> None:
        super().__init__(weights, lr, betas, weight_decay=weight_decay, fused=True)
        self._by_shape = defaultdict(list)
        for matrix in matrices:
            self._by_shape[matrix.shape].append(matrix)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        group = self.param_groups[0]
        for matrices in self._by_shape.values():
            finite = 1 - getattr(self, "found_inf", matrices[0].new_zeros(()))
            grads = torch.stack([cast(Tensor, matrix.grad) for matrix in matrices]).where(finite > 0, 0)
            for matrix in matrices:
                if not self.state[matrix]:  # AdamW expects a step in every state that it loads
                    self.state[matrix].update(momentum=torch.zeros_like(matrix), step=torch.zeros(()))
            momenta = torch.stack([self.state[matrix]["momentum"] for matrix in matrices])
            momenta.lerp_(grads, (1 - _MOMENTUM) * finite)
            # Scaled to the size of a typical AdamW update, so that one learning rate serves both.
            # A convolution kernel is flattened to one row per output channel.
            updates = orthogonalize(grads.lerp(momenta, _MOMENTUM).flatten(2))
            updates = (updates * (0.2 * max(updates.shape[1:]) ** 0.5)).view_as(grads)
            updates = group["lr"] * finite * updates.add(torch.stack([*matrices]), alpha=group["weight_decay"])
            for matrix, momentum, update in zip(matrices, momenta, updates, strict=True):
                matrix.sub_(update)
                self.state[matrix]["momentum"].copy_(momentum)
                matrix.grad = None  # so that AdamW skips it
        return super().step(closure)
