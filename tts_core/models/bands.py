"""Scaling a waveform's spectrum so that its mel bands come closer to given levels."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters, mel_window


class Bands(nn.Module):
    """An STFT with no padding, its inverse, and a mel filterbank. torch.istft would wait for the GPU at each call."""

    filters: Tensor
    spread: Tensor
    window: Tensor
    dual_window: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.n_fft, self.hop = mel.n_fft, mel.hop_length
        self.overlap = math.ceil(self.n_fft / self.hop) - 1
        filters, window = mel_filters(mel, torch.device("cpu")), mel_window(mel)
        overlapped = F.pad(window.square(), (0, -self.n_fft % self.hop)).view(-1, self.hop).sum(dim=0)
        buffers = {
            "filters": filters,
            "spread": F.normalize(filters, p=1, dim=1).T.contiguous(),  # each frequency's weights sum to 1
            "window": window,
            "dual_window": window / overlapped.repeat(self.overlap + 1)[: self.n_fft],
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def level(self, mel: Tensor) -> Tensor:
        """Returns the log mel [..., mels] as it would be if each filter's weights summed to 1."""
        return mel - self.filters.sum(dim=0).log()

    def stft(self, audio: Tensor) -> Tensor:
        """Maps [..., samples] to [..., frames, frequencies]."""
        return torch.fft.rfft(audio.unfold(-1, self.n_fft, self.hop) * self.window)

    def scaled(self, spectrum: Tensor, gain: Tensor) -> Tensor:
        """Spectra are changed only through methods, so that an exported graph can hold them in another form."""
        return spectrum * gain

    def rotated(self, spectrum: Tensor, phase: Tensor) -> Tensor:
        return spectrum * torch.complex(phase.cos(), phase.sin())

    def fit(self, spectrum: Tensor, wanted: Tensor, max_gain: float = math.inf) -> Tensor:
        """Scales `spectrum` to the linear mel `wanted` [batch, frames, mels], and returns the closest waveform."""
        magnitude = (spectrum.real.square() + spectrum.imag.square()).sqrt()  # faster than abs()
        gain = (wanted / (magnitude @ self.filters + 1e-8)).clamp(max=max_gain) @ self.spread
        frames = torch.fft.irfft(spectrum * gain, self.n_fft) * self.dual_window
        batch, count, _ = frames.shape
        audio = frames.new_zeros(batch, count + self.overlap, self.hop)
        for number, part in enumerate(frames.split(self.hop, dim=-1)):  # in place, unlike overlap_add, to save copies
            audio[:, number : number + count, : part.shape[-1]].add_(part)
        return audio.flatten(1)[:, : (count - 1) * self.hop + self.n_fft]
