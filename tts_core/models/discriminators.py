"""Waveform discriminators. At 32 channels they match SpeechTokenizer's and Vocos's, including parameter names."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.transforms import Spectrogram

Family = Literal["mpd", "msd", "mstftd", "mrd"]
"""Multi-period and multi-scale (HiFi-GAN), multi-scale STFT (EnCodec), and multi-resolution (Vocos)."""
MIN_SAMPLES = 2048
"""The shortest input allowed, which is the length of the longest STFT window."""

_PERIODS = (2, 3, 5, 7, 11)
_STFT_SIZES = (1024, 2048, 512, 256, 128)
_RESOLUTIONS = (2048, 1024, 512)
_BAND_EDGES = (0.0, 0.1, 0.25, 0.5, 0.75, 1.0)


class DiscriminatorOutput(NamedTuple):
    """The output of one sub-discriminator. The batch is the first axis of every tensor."""

    logits: Tensor
    features: list[Tensor]


class Discriminators(nn.ModuleDict):
    def __init__(self, families: Iterable[Family], channels: int = 32) -> None:
        super().__init__({family: _Family(_members(family, channels)) for family in families})

    def forward(self, audio: Tensor) -> dict[str, list[DiscriminatorOutput]]:
        """Returns the outputs of each family's sub-discriminators for `audio` [batch, samples]."""
        return {name: family(audio) for name, family in self.items()}

    def blocks(self) -> list[nn.Module]:
        """Returns the convolution stacks to compile.

        The compiler generates no code for the complex STFTs before them.
        """
        return [layer for layer in self.modules() if isinstance(layer, _Stack)]


def _members(family: Family, channels: int) -> Sequence[nn.Module]:
    match family:
        case "mpd":
            return [_Period(period, channels) for period in _PERIODS]
        case "msd":
            return [_Scale(halvings, channels) for halvings in range(3)]
        case "mstftd":
            return [_Stft(n_fft, channels) for n_fft in _STFT_SIZES]
        case "mrd":
            return [_Resolution(n_fft, channels) for n_fft in _RESOLUTIONS]


class _Family(nn.Module):
    def __init__(self, members: Sequence[nn.Module]) -> None:
        super().__init__()
        self.discriminators = nn.ModuleList(members)

    def forward(self, audio: Tensor) -> list[DiscriminatorOutput]:
        return [member(audio) for member in self.discriminators]


class _Period(nn.Module):
    def __init__(self, period: int, channels: int) -> None:
        super().__init__()
        self.period = period
        widths = [1, *(channels * factor for factor in (1, 4, 16, 32, 32))]
        self.convs = _Stack(
            _WeightNorm(_conv2d(in_channels, out_channels, (5, 1), (stride, 1)))
            for (in_channels, out_channels), stride in zip(pairwise(widths), (3, 3, 3, 3, 1), strict=True)
        )
        self.conv_post = _WeightNorm(_conv2d(widths[-1], 1, (3, 1)))

    def forward(self, audio: Tensor) -> DiscriminatorOutput:
        audio = F.pad(audio[:, None], (0, -audio.shape[-1] % self.period), mode="reflect")
        features = self.convs(audio.unflatten(-1, (-1, self.period)))
        logits = self.conv_post(features[-1])
        return DiscriminatorOutput(logits, [*features, logits])


class _Scale(nn.Module):
    def __init__(self, halvings: int, channels: int) -> None:
        super().__init__()
        self.halvings = halvings
        norm: Callable[[nn.Conv1d], nn.Module] = _WeightNorm if halvings else nn.utils.spectral_norm
        widths = [1, *(channels * factor for factor in (4, 4, 8, 16, 32, 32, 32))]
        shapes = [(15, 1, 1), (41, 2, 4), (41, 2, 16), (41, 4, 16), (41, 4, 16), (41, 1, 16), (5, 1, 1)]
        self.convs = _Stack(
            norm(
                nn.Conv1d(in_channels, out_channels, kernel, stride, kernel // 2, groups=math.gcd(groups, in_channels))
            )
            for (in_channels, out_channels), (kernel, stride, groups) in zip(pairwise(widths), shapes, strict=True)
        )
        self.conv_post = norm(nn.Conv1d(widths[-1], 1, 3, padding=1))

    def forward(self, audio: Tensor) -> DiscriminatorOutput:
        audio = audio[:, None]
        for _ in range(self.halvings):
            audio = F.avg_pool1d(audio, 4, 2, padding=2)
        features = self.convs(audio)
        logits = self.conv_post(features[-1])
        return DiscriminatorOutput(logits, [*features, logits])


class _Stft(nn.Module):
    def __init__(self, n_fft: int, channels: int) -> None:
        super().__init__()
        self.spec_transform = Spectrogram(n_fft, hop_length=n_fft // 4, power=None, normalized=True, center=False)
        convs = [
            _conv2d(2, channels, (3, 9)),
            *(_WeightNorm(_conv2d(channels, channels, (3, 9), (1, 2), dilation)) for dilation in (1, 2, 4)),
            _WeightNorm(_conv2d(channels, channels, (3, 3))),
        ]
        self.convs = _Stack(map(_named_conv, convs), slope=0.2)
        self.conv_post = _named_conv(_WeightNorm(_conv2d(channels, 1, (3, 3))))

    def forward(self, audio: Tensor) -> DiscriminatorOutput:
        features = self.convs(_as_image(self.spec_transform(audio.float())))
        return DiscriminatorOutput(self.conv_post(features[-1]), features)


class _Resolution(nn.Module):
    def __init__(self, n_fft: int, channels: int) -> None:
        super().__init__()
        self.spec_fn = Spectrogram(n_fft, hop_length=n_fft // 4, power=None)
        self.bands = list(pairwise(int(edge * (n_fft // 2 + 1)) for edge in _BAND_EDGES))
        layers = [(2, 9, 1), (channels, 9, 2), (channels, 9, 2), (channels, 9, 2), (channels, 3, 1)]
        self.band_convs = nn.ModuleList(
            _Stack(
                _WeightNorm(_conv2d(in_channels, channels, (3, kernel), (1, stride)))
                for in_channels, kernel, stride in layers
            )
            for _ in self.bands
        )
        self.conv_post = _WeightNorm(_conv2d(channels, 1, (3, 3)))

    def forward(self, audio: Tensor) -> DiscriminatorOutput:
        audio = audio.float() - audio.float().mean(dim=-1, keepdim=True)
        image = _as_image(self.spec_fn(0.8 * audio / (audio.abs().amax(dim=-1, keepdim=True) + 1e-9)))
        bands = [convs(image[..., low:high]) for convs, (low, high) in zip(self.band_convs, self.bands, strict=True)]
        logits = self.conv_post(torch.cat([band[-1] for band in bands], dim=-1))
        return DiscriminatorOutput(logits, [*(feature for band in bands for feature in band[1:]), logits])


class _Stack(nn.ModuleList):
    """A stack of convolutions with leaky ReLUs, which returns every layer's output for feature matching."""

    def __init__(self, convs: Iterable[nn.Module], slope: float = 0.1) -> None:
        super().__init__(convs)
        self.slope = slope

    def forward(self, x: Tensor) -> list[Tensor]:
        outputs = []
        for conv in self:
            x = F.leaky_relu(conv(x), self.slope, inplace=True)  # halves what is kept for the backward pass
            outputs.append(x)
        return outputs


class _WeightNorm(nn.Module):
    """A weight-normalised convolution with `weight_g` and `weight_v`, as in published files. torch has renamed both."""

    def __init__(self, conv: nn.Conv1d | nn.Conv2d) -> None:
        super().__init__()
        self._convolve: Callable[..., Tensor] = F.conv1d if isinstance(conv, nn.Conv1d) else F.conv2d
        self._geometry = conv.stride, conv.padding, conv.dilation, conv.groups
        self.bias = conv.bias
        self.weight_g = nn.Parameter(_filter_norms(conv.weight.detach()))
        self.weight_v = conv.weight

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight_v * (self.weight_g / _filter_norms(self.weight_v))
        return self._convolve(x, weight, self.bias, *self._geometry)


def _filter_norms(weight: Tensor) -> Tensor:
    """Returns the norm of each output channel's filter, as [channels, 1, ...]."""
    return torch.linalg.vector_norm(weight, dim=tuple(range(1, weight.ndim)), keepdim=True)


def _conv2d(
    in_channels: int, out_channels: int, kernel: tuple[int, int], stride: tuple[int, int] = (1, 1), dilation: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(
        in_channels, out_channels, kernel, stride, (kernel[0] // 2 * dilation, kernel[1] // 2), (dilation, 1)
    )


def _named_conv(conv: nn.Module) -> nn.Module:
    holder = nn.Sequential()
    holder.add_module("conv", conv)
    return holder


def _as_image(spectrum: Tensor) -> Tensor:
    """Converts a complex spectrum [batch, frequencies, frames] to a real [batch, 2, frames, frequencies]."""
    return torch.view_as_real(spectrum).permute(0, 3, 2, 1)
