"""Self-attention with rotary position embeddings (RoPE), in which no real position attends to padding."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture


class Geometry(NamedTuple):
    """The RoPE tables and attention masks that all blocks share."""

    cos: Tensor
    """The RoPE cosines, [positions, heads, head_dim], in fp32. Heads without RoPE have an angle of zero."""
    sin: Tensor
    """The RoPE sines, of the same shape, negated at the first element of each pair."""
    global_mask: Tensor
    """The padding mask, [batch, 1, 1, positions], which is true at real positions."""
    local_mask: Tensor | None
    """The sliding-window mask, [batch, 1, positions, positions], if there are local heads."""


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
        cos = angles.cos().repeat_interleave(2, dim=-1)
        sin = torch.stack([-angles.sin(), angles.sin()], dim=-1).flatten(-2)
        global_mask, local_mask = mask[:, None, None], None
        if self.arch.local_window:
            distance = (position[:, None] - position).abs()
            # A padded position may attend to itself, since a fully masked row gives NaN in some kernels.
            local_mask = (global_mask & (distance <= self.arch.local_window)) | (distance == 0)
        return Geometry(cos, sin, global_mask, local_mask)


class Attention(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.heads = arch.heads
        self.local_heads = arch.rotary_heads if arch.local_window else 0
        inner = arch.heads * arch.head_dim
        self.to_q, self.to_k, self.to_v = (nn.Linear(arch.dim, inner) for _ in range(3))
        self.to_qkv: nn.Linear | None = None
        self.q_norm, self.k_norm = (
            nn.RMSNorm(arch.head_dim, eps=1e-6) if arch.qk_norm else nn.Identity() for _ in range(2)
        )
        self.to_out = nn.Sequential(nn.Linear(inner, arch.dim), nn.Dropout(arch.dropout))

    def forward(self, x: Tensor, geometry: Geometry) -> Tensor:
        # One fused QKV matmul uses a GPU better than three, and saves only one cast of `x` for the backward pass.
        qkv = F.linear(x, *self._joined_projections()) if self.to_qkv is None else self.to_qkv(x)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = _rotate(self.q_norm(q), geometry).to(v.dtype), _rotate(self.k_norm(k), geometry).to(v.dtype)
        if self.local_heads in (0, self.heads):
            heads = _attend(q, k, v, mask=geometry.local_mask if self.local_heads else geometry.global_mask)
        else:
            near, far = zip(*(each.split(self.local_heads, dim=2) for each in (q, k, v)), strict=True)
            heads = torch.cat([_attend(*near, mask=geometry.local_mask), _attend(*far, mask=geometry.global_mask)], 2)
        return self.to_out(heads.flatten(2))

    @torch.no_grad()
    def join_projections(self) -> None:
        """Fuses the Q, K and V projections for inference. Afterwards, the state dict no longer matches a checkpoint."""
        weight, bias = self._joined_projections()
        self.to_qkv = nn.Linear(weight.shape[1], len(weight), device="meta")
        self.to_qkv.load_state_dict({"weight": weight, "bias": bias}, assign=True)
        del self.to_q, self.to_k, self.to_v

    def _joined_projections(self) -> tuple[Tensor, Tensor]:
        layers = self.to_q, self.to_k, self.to_v
        return torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers])


def _rotate(x: Tensor, geometry: Geometry) -> Tensor:
    """Applies RoPE to the interleaved pairs of `x` [batch, positions, heads, head_dim]."""
    swapped = x.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return torch.addcmul(x * geometry.cos, swapped, geometry.sin)


def _attend(*qkv: Tensor, mask: Tensor | None) -> Tensor:
    """Returns the attention output. It and the inputs are [batch, positions, heads, head_dim]."""
    q, k, v = (each.transpose(1, 2) for each in qkv)
    return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2)
