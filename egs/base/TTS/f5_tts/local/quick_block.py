"""The residual block of Kokoro's waveform generator, which takes most of the teacher's time, in half the time."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class QuickBlock(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.first = nn.ModuleList(map(_Layer, block.adain1, block.alpha1, block.convs1))
        self.second = nn.ModuleList(map(_Layer, block.adain2, block.alpha2, block.convs2))

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        """`x` and the result are [batch, channels, time]."""
        x = x.mT.contiguous()
        for first, second in zip(self.first, self.second, strict=True):
            x = second(first(x, style), style) + x
        return x.mT


class _Layer(nn.Module):
    """An adaptive instance norm, Snake and a convolution. Snake(x) is (z + sin(z) ** 2) / alpha, for z = alpha * x."""

    def __init__(self, norm: Any, alpha: Tensor, conv: nn.Conv1d) -> None:
        super().__init__()
        self.from_style, self.alpha = norm.fc, nn.Parameter(alpha.flatten(), requires_grad=False)
        self.conv = FourierConv(conv.weight / alpha, conv.bias, conv.dilation[0])

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        """`x` and the result are [batch, time, channels]."""
        gain, shift = self.from_style(style)[:, None].chunk(2, dim=-1)
        z = F.group_norm(x[:, None].permute(0, 3, 1, 2), x.shape[-1])[:, :, 0].mT
        z = z.mul_((1 + gain) * self.alpha).add_(shift * self.alpha)
        sine = z.sin()
        return self.conv(z.addcmul_(sine, sine))


class FourierConv(nn.Module):
    """A convolution with "same" padding, by overlap and save. A kernel of 11 takes a fifth of the multiplications.

    Gauss's trick makes each complex product three real ones, so the whole is three real matrix products.
    """

    analysis: Tensor
    synthesis: Tensor
    weight: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | None, dilation: int) -> None:
        super().__init__()
        self.bias, self.dilation, self.kernel = bias, dilation, weight.shape[-1]
        self.size = 32 if self.kernel > 3 else 12
        self.hop = self.size - self.kernel + 1
        # Frequencies halfway between the usual ones are all complex, so none needs a case of its own.
        angles = torch.outer(torch.arange(1, self.size, 2), torch.arange(self.size)).double() * torch.pi / self.size
        cos, sin = angles.cos().float(), angles.sin().float()
        of_kernel = torch.cat([cos, sin - cos, cos + sin])[:, : self.kernel]
        self.register_buffer("analysis", torch.cat([cos - sin, cos, -sin]))
        self.register_buffer("weight", torch.einsum("fk,oik->fio", of_kernel, weight).contiguous())
        self.register_buffer("synthesis", torch.cat([cos - sin, -sin, -cos])[:, : self.hop].T * 2 / self.size)

    def forward(self, x: Tensor) -> Tensor:
        """`x` and the result are [batch, time, channels]."""
        batch, length, channels = x.shape
        margin = self.kernel // 2 * self.dilation
        x = F.pad(x, (0, 0, margin, margin + -length % (self.hop * self.dilation)))
        blocks = x.view(batch, -1, self.dilation * channels).unfold(1, self.size, self.hop).mT.flatten(0, 1)
        y = x.new_empty(len(blocks), self.hop, blocks.shape[-1])
        at_once = 2**15 // blocks.shape[-1] if x.is_cpu else len(blocks)  # so that the spectra stay in the cache
        for some, out in zip(blocks.split(at_once), y.split(at_once), strict=True):
            spectra = torch.bmm(self.analysis.expand(len(some), -1, -1), some).transpose(0, 1)
            products = torch.bmm(spectra.reshape(len(self.weight), -1, channels), self.weight).view(spectra.shape)
            torch.bmm(self.synthesis.expand(len(some), -1, -1), products.transpose(0, 1), out=out)
        y = y.view(batch, -1, channels)[:, :length]
        return y if self.bias is None else y.add_(self.bias)
