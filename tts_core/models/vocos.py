"""Vocos (Siuzdak, 2023): ConvNeXt blocks that predict a spectrum, under the published parameter names."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.models.layers import convolve
from tts_core.models.overlap_add import overlap_add

_KERNEL = 7
_MAX_MAGNITUDE = 100.0


@dataclass(frozen=True)
class VocosArchitecture:
    dim: int = 512
    intermediate_dim: int = 1536
    num_layers: int = 8

    def build(self, mel: MelConfig) -> "Vocos":
        return Vocos(self, mel)

    def context_frames(self, mel: MelConfig) -> int:
        return (self.num_layers + 1) * (_KERNEL // 2) + math.ceil(mel.n_fft / mel.hop_length)


class Vocos(nn.Module):
    def __init__(self, arch: VocosArchitecture, mel: MelConfig) -> None:
        super().__init__()
        self.backbone = Backbone(arch, mel.num_mels)
        self.head = _Head(arch.dim, mel)

    def forward(self, mel: Tensor) -> Tensor:
        """Maps [batch, mels, frames] to [batch, 1, frames * hop].

        For a centred mel, the output of the `vocos` package is one hop shorter.
        """
        return self.head(self.backbone(mel.mT))[:, None]

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.backbone.convnext.parameters() if weight.ndim == 2]


class Backbone(nn.Module):
    def __init__(self, arch: VocosArchitecture, num_mels: int) -> None:
        super().__init__()
        self.embed = nn.Conv1d(num_mels, arch.dim, _KERNEL)
        self.norm = nn.LayerNorm(arch.dim, eps=1e-6)
        self.convnext = nn.Sequential(*(_Block(arch) for _ in range(arch.num_layers)))
        self.final_layer_norm = nn.LayerNorm(arch.dim, eps=1e-6)
        for layer in self.modules():
            if isinstance(layer, nn.Conv1d | nn.Linear) and layer.bias is not None:
                nn.init.normal_(layer.weight, std=0.02)
                nn.init.zeros_(layer.bias)

    def forward(self, mel: Tensor) -> Tensor:
        """Maps [batch, frames, mels] to [batch, frames, dim]."""
        return self.final_layer_norm(self.convnext(self.norm(convolve(self.embed, mel))))


class _Block(nn.Module):
    def __init__(self, arch: VocosArchitecture) -> None:
        super().__init__()
        self.dwconv = nn.Conv1d(arch.dim, arch.dim, _KERNEL, groups=arch.dim)
        self.norm = nn.LayerNorm(arch.dim, eps=1e-6)
        self.pwconv1 = nn.Linear(arch.dim, arch.intermediate_dim)
        self.pwconv2 = nn.Linear(arch.intermediate_dim, arch.dim)
        self.gamma = nn.Parameter(torch.full((arch.dim,), 1 / arch.num_layers))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.gamma * self.pwconv2(F.gelu(self.pwconv1(self.norm(convolve(self.dwconv, x)))))


class _Head(nn.Module):
    def __init__(self, dim: int, mel: MelConfig) -> None:
        super().__init__()
        self.out = nn.Linear(dim, mel.n_fft + 2)
        self.istft = _InverseStft(mel)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # half precision would round phases by whole degrees
            log_magnitude, phase = self.out(x.float()).chunk(2, dim=-1)
            magnitude = log_magnitude.clamp(max=math.log(_MAX_MAGNITUDE)).exp()
            return self.istft(torch.complex(magnitude * phase.cos(), magnitude * phase.sin()))


class _InverseStft(nn.Module):
    """An inverse STFT by overlap-add.

    torch.istft rejects frames that are not centred, and synchronises with the GPU to check its window.
    """

    window: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.hop, self.margin = mel.hop_length, (mel.n_fft if mel.centered else mel.n_fft - mel.hop_length) // 2
        self.register_buffer("window", torch.hann_window(mel.n_fft))

    def forward(self, spectrum: Tensor) -> Tensor:
        """Maps a complex spectrum [batch, frames, frequencies] to audio [batch, frames * hop]."""
        frames = torch.fft.irfft(spectrum, len(self.window)) * self.window
        return self._overlap(frames) / self._overlap(self.window.square().expand_as(frames[:1])).clamp(min=1e-2)

    def _overlap(self, frames: Tensor) -> Tensor:
        return overlap_add(frames, self.hop)[:, self.margin : self.margin + frames.shape[1] * self.hop]
