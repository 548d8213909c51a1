"""Layers that several models use. In all of them, a batch's padding has no effect on real positions."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """Returns the padding mask [batch, size] for `lengths` [batch], which is true at real positions."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]


def pad_to(x: Tensor, length: int) -> Tensor:
    """Zero-pads the time axis of `x` [batch, time, ...] to `length`."""
    return F.pad(x, (0, 0) * (x.ndim - 2) + (0, length - x.shape[1]))


def convolve(conv: nn.Conv1d, x: Tensor, mask: Tensor | None = None) -> Tensor:
    """Applies `conv` along the time axis of `x` [batch, time, channels], with padded positions set to zero.

    Seen as a one-row image, `x` is already channels-last: no copy is made, and grouped kernels are faster.
    """
    image = (x if mask is None else x * mask[..., None]).mT.unsqueeze(2)
    padding = (0, conv.kernel_size[0] // 2)
    return F.conv2d(image, conv.weight.unsqueeze(2), conv.bias, padding=padding, groups=conv.groups).squeeze(2).mT


def token_of_frame(durations: Tensor, num_frames: int) -> Tensor:
    """Returns each frame's token index [batch, frames], given `durations` [batch, tokens].

    Padding gets the last index.
    """
    frames = torch.arange(num_frames, device=durations.device).repeat(len(durations), 1)
    return torch.searchsorted(durations.cumsum(dim=1), frames, right=True).clamp(max=durations.shape[1] - 1)


def take(x: Tensor, index: Tensor) -> Tensor:
    """Gathers the rows `index` [batch, frames] of `x` [batch, tokens, channels] into [batch, frames, channels]."""
    return x.gather(1, index[..., None].expand(-1, -1, x.shape[-1]))


class GlobalResponseNorm(nn.Module):
    """ConvNeXt V2's global response normalisation (GRN). It takes a norm over time, so it needs the padding mask."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.zeros(1, 1, dim))
        self.beta = nn.Parameter(torch.zeros(1, 1, dim))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        response = torch.linalg.vector_norm(x * mask[..., None], dim=1, keepdim=True)
        relative = response / (response.mean(dim=-1, keepdim=True) + 1e-6)
        return torch.addcmul(self.beta, x, 1 + self.gamma * relative)


class ConvNeXtBlock(nn.Module):
    def __init__(self, dim: int, kernel_size: int = 7, dropout: float = 0.0) -> None:
        super().__init__()
        self.dwconv = nn.Conv1d(dim, dim, kernel_size, groups=dim)
        self.norm = nn.LayerNorm(dim, eps=1e-6)
        self.pwconv1 = nn.Linear(dim, 2 * dim)
        self.grn = GlobalResponseNorm(2 * dim)
        self.pwconv2 = nn.Linear(2 * dim, dim)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """Applies the block to `x` [batch, time, dim], with the padding mask `mask` [batch, time]."""
        hidden = F.gelu(self.pwconv1(self.norm(convolve(self.dwconv, x, mask))))
        return x + self.pwconv2(self.dropout(self.grn(hidden, mask)))
