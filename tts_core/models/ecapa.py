"""ECAPA-TDNN (Desplanques et al., 2020) on a speech encoder's hidden states, as in WavLM's speaker verification."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_WIDTH, _BOTTLENECK, _NUM_GROUPS, _EMBEDDING = 512, 128, 8, 256


class Ecapa(nn.Module):
    def __init__(self, num_states: int, dim: int) -> None:
        super().__init__()
        self.state_weights = nn.Parameter(torch.zeros(num_states))
        self.first = _Unit(dim, _WIDTH, kernel_size=5)
        self.blocks = nn.ModuleList(_Block(dilation) for dilation in (2, 3, 4))
        wide = len(self.blocks) * _WIDTH
        self.conv = nn.Conv1d(wide, wide, 1)
        self.attention = nn.Sequential(nn.Conv1d(wide, _BOTTLENECK, 1), nn.Tanh(), nn.Conv1d(_BOTTLENECK, wide, 1))
        self.bn, self.linear = nn.BatchNorm1d(2 * wide), nn.Linear(2 * wide, _EMBEDDING)

    def forward(self, states: Tensor) -> Tensor:
        """Maps hidden states [states, batch, frames, dim], with no padding, to embeddings [batch, 256]."""
        mixed = torch.einsum("s,sbfd->bdf", self.state_weights.softmax(dim=0), states)
        x = self.first(F.instance_norm(mixed))
        x = self.conv(torch.cat([x := block(x) for block in self.blocks], dim=1)).relu()
        weights = self.attention(x).softmax(dim=-1)
        mean = (weights * x).sum(dim=-1)
        deviation = ((weights * x.square()).sum(dim=-1) - mean.square()).clamp(min=1e-9).sqrt()
        return self.linear(self.bn(torch.cat([mean, deviation], dim=1)))


class _Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel_size: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, kernel_size, padding="same", dilation=dilation)
        self.bn = nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(self.conv(x).relu())


class _Block(nn.Module):
    """A Res2Net block with squeeze and excitation. Each group of channels also sees the output of the one before."""

    def __init__(self, dilation: int) -> None:
        super().__init__()
        narrow = _WIDTH // _NUM_GROUPS
        self.before, self.after = _Unit(_WIDTH, _WIDTH), _Unit(_WIDTH, _WIDTH)
        self.groups = nn.ModuleList(_Unit(narrow, narrow, 3, dilation) for _ in range(_NUM_GROUPS - 1))
        self.gate = nn.Sequential(nn.Linear(_WIDTH, _BOTTLENECK), nn.ReLU(), nn.Linear(_BOTTLENECK, _WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        *groups, untouched = self.before(x).chunk(_NUM_GROUPS, dim=1)
        outputs: list[Tensor] = []
        for unit, group in zip(self.groups, groups, strict=True):
            outputs.append(unit(group + outputs[-1] if outputs else group))
        y = self.after(torch.cat([*outputs, untouched], dim=1))
        return x + y * self.gate(y.mean(dim=-1)).sigmoid()[..., None]
