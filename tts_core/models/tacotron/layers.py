"""The parts around Tacotron's decoder: prenet, CBHG and postnet. All take [batch, time, channels]."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.layers import convolve, take

_NUM_HIGHWAYS = 4
_POSTNET_LAYERS, _POSTNET_KERNEL, _POSTNET_DROPOUT = 5, 5, 0.5


class Prenet(nn.Module):
    def __init__(self, input_dim: int, dim: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Linear(input_dim, 2 * dim), nn.Linear(2 * dim, dim)

    def forward(self, x: Tensor, dropout: Tensor) -> Tensor:
        """Applies both layers. `dropout` [..., 3 * dim] holds their scaled dropout masks."""
        first, second = dropout.split([self.hidden.out_features, self.out.out_features], dim=-1)
        return self.out(self.hidden(x).relu() * first).relu() * second


class CBHG(nn.Module):
    """A convolution bank, highways and a bidirectional GRU, which doubles the channels."""

    def __init__(self, dim: int, bank_size: int) -> None:
        super().__init__()
        self.bank = nn.ModuleList(_ConvNorm(dim, dim, size) for size in range(1, bank_size + 1))
        self.project1, self.project2 = _ConvNorm(bank_size * dim, dim, 3), _ConvNorm(dim, dim, 3)
        self.highways = nn.ModuleList(nn.Linear(dim, 2 * dim) for _ in range(_NUM_HIGHWAYS))
        # Two GRUs are used, since a bidirectional one would need packed sequences, and so the lengths on the host.
        self.onward, self.backward = (nn.GRU(dim, dim, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        bank = torch.cat([conv(x, mask) for conv in self.bank], dim=-1).relu() * mask[..., None]
        # The last token is pooled with a zero, whether or not it is padded.
        pooled = bank.maximum(F.pad(bank[:, 1:], (0, 0, 0, 1)))
        x = x + self.project2(self.project1(pooled, mask).relu(), mask)
        for highway in self.highways:
            gate, new = highway(x).chunk(2, dim=-1)
            x = x + (gate - 1).sigmoid() * (new.relu() - x)
        mirror = (mask.sum(dim=1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)).clamp(min=0)
        x = x.float()
        # Under bfloat16 autocast, cuDNN's GRU may run in float16, where small gradients underflow since there is no
        # loss scaling.
        with torch.autocast(x.device.type, enabled=False):
            return torch.cat([self.onward(x)[0], take(self.backward(take(x, mirror))[0], mirror)], dim=-1)


class Postnet(nn.Module):
    def __init__(self, num_mels: int, dim: int) -> None:
        super().__init__()
        widths = [num_mels] + [dim] * (_POSTNET_LAYERS - 2)
        self.hidden = nn.ModuleList(_ConvNorm(width, dim, _POSTNET_KERNEL) for width in widths)
        self.out = nn.Conv1d(dim, num_mels, _POSTNET_KERNEL)

    def forward(self, mel: Tensor, mask: Tensor) -> Tensor:
        """Returns the residual to add to `mel`."""
        for conv in self.hidden:
            mel = F.dropout(conv(mel, mask).tanh(), _POSTNET_DROPOUT, self.training)
        return convolve(self.out, mel, mask)


class _ConvNorm(nn.Module):
    def __init__(self, input_dim: int, dim: int, kernel_size: int) -> None:
        super().__init__()
        self.conv, self.norm = nn.Conv1d(input_dim, dim, kernel_size, bias=False), nn.LayerNorm(dim)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.norm(convolve(self.conv, x, mask)[:, -x.shape[1] :])  # an even kernel looks further ahead than back
