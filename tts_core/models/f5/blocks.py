"""The transformer block. Modules are nested and named as in F5-TTS, so that its checkpoints load as they are."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture


class Geometry(NamedTuple):
    """What every block needs to know about the positions of a batch."""

    cos: Tensor
    """[positions, heads, head_dim], fp32. Heads that do not rotate have an angle of zero."""
    sin: Tensor
    """The same shape, negative at the first of each pair."""
    keys: Tensor
    """[batch, 1, 1, positions], true at real positions."""
    nearby_keys: Tensor | None
    """[batch, 1, positions, positions], for the local heads if there are any."""


class Rotary(nn.Module):
    inv_freq: Tensor

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.arch = arch
        # Stored with the weights, because f5-tts-mlx trains it.
        self.register_buffer("inv_freq", 1 / 10000 ** (torch.arange(0, arch.head_dim, 2) / arch.head_dim))

    def forward(self, mask: Tensor) -> Geometry:
        position = torch.arange(mask.shape[1], device=mask.device)
        rotates = torch.arange(self.arch.heads, device=mask.device) < self.arch.rotary_heads
        angles = position[:, None, None] * rotates[:, None] * self.inv_freq
        keys, nearby = mask[:, None, None], None
        if self.arch.local_window:
            distance = (position[:, None] - position).abs()
            # Padding may see itself: a row with no key at all is NaN in some kernels.
            nearby = (keys & (distance <= self.arch.local_window)) | (distance == 0)
        sin = torch.stack([-angles.sin(), angles.sin()], dim=-1).flatten(-2)
        return Geometry(angles.cos().repeat_interleave(2, dim=-1), sin, keys, nearby)


def _rotate(x: Tensor, geometry: Geometry) -> Tensor:
    """Rotate the neighbouring pairs of [batch, positions, heads, head_dim]."""
    swapped = x.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return torch.addcmul(x * geometry.cos, swapped, geometry.sin)


class Attention(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.heads, self.rotary_heads = arch.heads, arch.rotary_heads
        inner = arch.heads * arch.head_dim
        self.to_q, self.to_k, self.to_v = (nn.Linear(arch.dim, inner) for _ in range(3))
        self.q_norm, self.k_norm = (
            nn.RMSNorm(arch.head_dim, eps=1e-6) if arch.qk_norm else nn.Identity() for _ in range(2)
        )
        self.to_out = nn.Sequential(nn.Linear(inner, arch.dim), nn.Dropout(arch.dropout))

    def forward(self, x: Tensor, geometry: Geometry) -> Tensor:
        q, k, v = _project(x, self.to_q, self.to_k, self.to_v).unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = _rotate(self.q_norm(q), geometry).to(v.dtype), _rotate(self.k_norm(k), geometry).to(v.dtype)
        if geometry.nearby_keys is None or self.heads == 1:
            heads = _attend(q, k, v, mask=geometry.keys if geometry.nearby_keys is None else geometry.nearby_keys)
        else:
            near, far = zip(*(each.split(self.rotary_heads, dim=2) for each in (q, k, v)), strict=True)
            heads = torch.cat([_attend(*near, mask=geometry.nearby_keys), _attend(*far, mask=geometry.keys)], dim=2)
        return self.to_out(heads.flatten(2))


def _project(x: Tensor, *layers: nn.Linear) -> Tensor:
    """Their outputs side by side, from one product: it fills a GPU better, and keeps one cast of `x` for backward."""
    return F.linear(x, torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers]))


def _attend(*qkv: Tensor, mask: Tensor) -> Tensor:
    """Each is [batch, positions, heads, head_dim], as is the result."""
    q, k, v = (each.transpose(1, 2) for each in qkv)
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)


class Modulation(nn.Module):
    """Shifts, scales and gates from the time. They start at zero, so a new block is the identity."""

    def __init__(self, dim: int, count: int) -> None:
        super().__init__()
        self.count = count
        self.linear = nn.Linear(dim, count * dim)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)

    def forward(self, time: Tensor) -> tuple[Tensor, ...]:
        """[batch, dim] to `count` of [batch, 1, dim]."""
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
        self.attn_norm = Modulation(arch.dim, 6)
        self.attn = Attention(arch)
        self.ff = FeedForward(arch)

    def forward(self, x: Tensor, time: Tensor, geometry: Geometry) -> Tensor:
        attn_shift, attn_scale, attn_gate, ff_shift, ff_scale, ff_gate = self.attn_norm(time)
        x = torch.addcmul(x, attn_gate, self.attn(modulate(x, attn_shift, attn_scale), geometry))
        return torch.addcmul(x, ff_gate, self.ff(modulate(x, ff_shift, ff_scale)))
