"""BigVGAN (Lee et al., 2023), from the `bigvgan` package, with a faster form of its activation."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import reduce
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.base.errors import require

_ACTIVATION_REACH = 6  # the one-sided receptive field of its resampling filters, in samples
_END_REACH = 3  # the same for the first and the last convolution
_EPSILON = 1e-9  # the package's, under Snake's beta


@dataclass(frozen=True)
class BigVGANArchitecture:
    """BigVGAN's hyperparameters, named as in its config.json. The defaults are those of v2 at 24 kHz."""

    upsample_initial_channel: int = 1536
    upsample_rates: Sequence[int] = (4, 4, 2, 2, 2, 2)
    upsample_kernel_sizes: Sequence[int] = (8, 8, 4, 4, 4, 4)
    resblock: str = "1"
    resblock_kernel_sizes: Sequence[int] = (3, 7, 11)
    resblock_dilation_sizes: Sequence[Sequence[int]] = ((1, 3, 5),) * 3
    activation: str = "snakebeta"
    snake_logscale: bool = True
    use_tanh_at_final: bool = False
    use_bias_at_final: bool = False

    def build(self, mel: MelConfig) -> nn.Module:
        """Returns the generator with weight normalisation, as it is trained."""
        if math.prod(self.upsample_rates) != mel.hop_length:
            raise ValueError(f"upsample_rates {self.upsample_rates} do not multiply to the hop, {mel.hop_length}")
        settings = require("bigvgan.env", "bigvgan").AttrDict(asdict(self), num_mels=mel.num_mels)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its weight_norm
            generator = require("bigvgan", "bigvgan").BigVGAN(settings)
        generator.activation_post = SmoothSnake(generator.activation_post)
        for block in generator.resblocks:
            block.activations = nn.ModuleList(map(SmoothSnake, block.activations))
        return generator

    def context_frames(self, mel: MelConfig) -> int:
        block_reach = max(
            sum(kernel // 2 * (dilation + 1) + 2 * _ACTIVATION_REACH for dilation in dilations)
            for kernel, dilations in zip(self.resblock_kernel_sizes, self.resblock_dilation_sizes, strict=True)
        )
        frames, samples_per_frame = _END_REACH + (_END_REACH + _ACTIVATION_REACH) / mel.hop_length, 1
        for rate, kernel in zip(self.upsample_rates, self.upsample_kernel_sizes, strict=True):
            samples_per_frame *= rate
            frames += (kernel + block_reach) / samples_per_frame
        return math.ceil(frames)


class SmoothSnake(nn.Module):
    """The package's anti-aliased activation, with the same parameter names: upsample by 2, apply Snake, downsample.

    This is a polyphase form. The even and odd samples of the upsampled signal stay apart, and each set is filtered with
    half of the 12 taps, so no convolution is transposed or strided.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.act, self.upsample, self.downsample = original.children()

    def forward(self, x: Tensor) -> Tensor:
        """Maps [batch, channels, samples] to the same shape."""
        up = 2 * self.get_buffer("upsample.filter").flatten().flip(0)
        down = self.get_buffer("downsample.lowpass.filter").flatten()
        x = _extended(x, x[..., :1], 3, x[..., -1:], 3)
        even, odd = self._snake(_filter(x, up[0::2]))[..., :-1], self._snake(_filter(x, up[1::2]))[..., 1:]
        first, last = even[..., :1], odd[..., -1:]
        of_even = _filter(_extended(even, first, 2, last, 3), down[1::2])
        return of_even.add_(_filter(_extended(odd, first, 3, last, 2), down[0::2]))

    def _snake(self, x: Tensor) -> Tensor:
        """Returns x + sin(alpha x)^2 / beta in two new tensors. The package makes five, and fresh memory is slow."""
        alpha, beta = self.act.alpha[:, None], getattr(self.act, "beta", self.act.alpha)[:, None]
        if self.act.alpha_logscale:
            alpha, beta = alpha.exp(), beta.exp()
        return torch.addcmul(x, (x * alpha).sin_().square_(), 1 / (beta + _EPSILON))


def _extended(x: Tensor, first: Tensor, num_before: int, last: Tensor, num_after: int) -> Tensor:
    """Repeats a sample before `x` and another after it. On a CPU, torch's replicating pad is several times slower."""
    return torch.cat([first.expand(-1, -1, num_before), x, last.expand(-1, -1, num_after)], dim=-1)


def _filter(x: Tensor, taps: Tensor) -> Tensor:
    """Correlates each channel of [batch, channels, samples] with `taps`."""
    if not torch.compiler.is_compiling():
        channels = int(x.shape[1])  # an exported graph needs it as a constant
        return F.conv1d(x, taps.expand(channels, 1, -1), groups=channels)
    # The compiler cannot fuse a convolution with its neighbours, but can a sum of shifted copies.
    length = x.shape[-1] - len(taps) + 1
    return reduce(torch.add, (tap * x.narrow(-1, shift, length) for shift, tap in enumerate(taps)))
