"""Self-attention with rotary position embeddings (RoPE), in which no real position sees the padding."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import varlen

from tts_core.models.f5.architecture import F5Architecture

# Wider than any utterance. With no window at all, newer releases of torch would choose cuDNN over FlashAttention.
_GLOBAL_WINDOW = 2**30


class Geometry(NamedTuple):
    """What every block needs to know about the positions of a batch. It has either `bounds` or the masks."""

    cos: Tensor
    """[positions, heads, head_dim], fp32. Heads that do not rotate have an angle of zero."""
    sin: Tensor
    """The same shape, negative at the first of each pair."""
    bounds: Tensor | None = None
    """[2 * batch + 1]: where each item and each item's padding start, with the batch's rows laid end to end."""
    global_mask: Tensor | None = None
    """[batch, 1, 1, positions], true at real positions."""
    local_mask: Tensor | None = None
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
        cos = angles.cos().repeat_interleave(2, dim=-1)
        sin = torch.stack([-angles.sin(), angles.sin()], dim=-1).flatten(-2)
        if _has_flash_attention(mask.device, self.arch.head_dim):
            return Geometry(cos, sin, bounds=sequence_bounds(mask))
        global_mask, local_mask = mask[:, None, None], None
        if self.arch.local_window:
            distance = (position[:, None] - position).abs()
            # Padding may see itself: a row with no key at all is NaN in some kernels.
            local_mask = (global_mask & (distance <= self.arch.local_window)) | (distance == 0)
        return Geometry(cos, sin, global_mask=global_mask, local_mask=local_mask)


def sequence_bounds(mask: Tensor) -> Tensor:
    """FlashAttention takes no mask, but it takes sequences of any length packed end to end.

    A padded batch is already packed if each item's padding counts as a sequence of its own. So nothing is copied, and
    no shape depends on the lengths.
    """
    lengths = mask.sum(dim=1)
    return F.pad(torch.stack([lengths, mask.shape[1] - lengths], dim=1).flatten().cumsum(dim=0), (1, 0)).int()


def _has_flash_attention(device: torch.device, head_dim: int) -> bool:
    """It needs half precision and an Ampere card or a later one, and torch's Windows builds lack it."""
    return (
        device.type == "cuda"
        and torch.is_autocast_enabled("cuda")
        and head_dim % 8 == 0
        and torch.backends.cuda.is_flash_attention_available()
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )


class Attention(nn.Module):
    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.heads, self.local_window = arch.heads, arch.local_window
        self.local_heads = arch.rotary_heads if arch.local_window else 0
        inner = arch.heads * arch.head_dim
        self.to_q, self.to_k, self.to_v = (nn.Linear(arch.dim, inner) for _ in range(3))
        self.to_qkv: nn.Linear | None = None
        self.q_norm, self.k_norm = (
            nn.RMSNorm(arch.head_dim, eps=1e-6) if arch.qk_norm else nn.Identity() for _ in range(2)
        )
        self.to_out = nn.Sequential(nn.Linear(inner, arch.dim), nn.Dropout(arch.dropout))

    def forward(self, x: Tensor, geometry: Geometry) -> Tensor:
        # One product fills a GPU better than three, and keeps one cast of `x` for the backward pass.
        qkv = F.linear(x, *self._joined_projections()) if self.to_qkv is None else self.to_qkv(x)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).unbind(2)
        q, k = _rotate(self.q_norm(q), geometry).to(v.dtype), _rotate(self.k_norm(k), geometry).to(v.dtype)
        if self.local_heads in (0, self.heads):
            heads = _attend(q, k, v, geometry, self.local_window)
        else:
            (q, far_q), (k, far_k), (v, far_v) = (each.split(self.local_heads, dim=2) for each in (q, k, v))
            heads = torch.cat(
                [_attend(q, k, v, geometry, self.local_window), _attend(far_q, far_k, far_v, geometry)], 2
            )
        return self.to_out(heads.flatten(2))

    @torch.no_grad()
    def join_projections(self) -> None:
        """Join the three projections once, for inference. The module's state no longer fits a checkpoint."""
        weight, bias = self._joined_projections()
        self.to_qkv = nn.Linear(weight.shape[1], len(weight), device="meta")
        self.to_qkv.load_state_dict({"weight": weight, "bias": bias}, assign=True)
        del self.to_q, self.to_k, self.to_v

    def _joined_projections(self) -> tuple[Tensor, Tensor]:
        layers = self.to_q, self.to_k, self.to_v
        return torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers])


def _rotate(x: Tensor, geometry: Geometry) -> Tensor:
    """Rotate the neighbouring pairs of [batch, positions, heads, head_dim]."""
    swapped = x.unflatten(-1, (-1, 2)).flip(-1).flatten(-2)
    return torch.addcmul(x * geometry.cos, swapped, geometry.sin)


def _attend(q: Tensor, k: Tensor, v: Tensor, geometry: Geometry, window: int = 0) -> Tensor:
    """Each is [batch, positions, heads, head_dim], as is the result. A `window` limits how far a query sees."""
    if geometry.bounds is None:
        mask = geometry.local_mask if window else geometry.global_mask
        return F.scaled_dot_product_attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), mask).transpose(
            1, 2
        )
    bounds, longest, reach = geometry.bounds, q.shape[1], window or _GLOBAL_WINDOW
    heads = varlen.varlen_attn(
        q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), bounds, bounds, longest, longest, window_size=(reach, reach)
    )
    assert isinstance(heads, Tensor)
    return heads.view(q.shape)
