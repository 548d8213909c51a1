"""The transformer block. Modules are nested and named as in F5-TTS, so that its checkpoints load as they are."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.attention import Attention, Geometry


class Modulation(nn.Module):
    """adaLN-Zero: predicts shifts, scales and gates from the time embedding.

    They are initialised to zero, so a new block is the identity.
    """

    def __init__(self, arch: F5Architecture, count: int) -> None:
        super().__init__()
        self.count = count
        self.linear = nn.Linear(arch.condition_dim, count * arch.dim)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, time: Tensor) -> tuple[Tensor, ...]:
        """Maps the time embedding [batch, condition_dim] to `count` tensors of [batch, 1, dim]."""
        return self.linear(F.silu(time))[:, None].chunk(self.count, dim=-1)


def modulate(x: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
    return torch.addcmul(shift, F.layer_norm(x, x.shape[-1:], eps=1e-6), 1 + scale)


class FeedForward(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        inner = arch.ff_mult * arch.dim
        widen = nn.Sequential(nn.Linear(arch.dim, inner), nn.GELU(approximate="tanh"))
        self.ff = nn.Sequential(widen, nn.Dropout(arch.dropout), nn.Linear(inner, arch.dim))

    def forward(self, x: Tensor) -> Tensor:
        return self.ff(x)


class DiTBlock(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.attn_norm = Modulation(arch, 6)
        self.attn = Attention(arch)
        self.ff = FeedForward(arch)

    def forward(self, x: Tensor, time: Tensor, geometry: Geometry) -> Tensor:
        attn_shift, attn_scale, attn_gate, ff_shift, ff_scale, ff_gate = self.attn_norm(time)
        x = torch.addcmul(x, attn_gate, self.attn(modulate(x, attn_shift, attn_scale), geometry))
        return torch.addcmul(x, ff_gate, self.ff(modulate(x, ff_shift, ff_scale)))
