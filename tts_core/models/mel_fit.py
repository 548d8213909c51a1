"""A vocoder with no weights, which adjusts a waveform until it has the given mel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters, mel_window

_ITERATIONS = 32
_MOMENTUM = 0.9
_NOISE_PERIOD = 128  # frames after which the noise repeats, so that chunks which start on this grid agree
_MAX_LOG_MEL = 12.0  # far above a full-scale signal; keeps exp() finite for a model that has not learned yet


class MelFit(nn.Module):
    """Griffin-Lim resets the magnitudes in each iteration, which wipes out the harmonics. This only scales them."""

    filters: Tensor
    spread: Tensor
    window: Tensor
    dual_window: Tensor
    noise: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.mel, self.overlap = mel, math.ceil(mel.n_fft / mel.hop_length) - 1
        self.context_frames = _NOISE_PERIOD * math.ceil((_ITERATIONS + 1) * self.overlap / _NOISE_PERIOD)
        filters, window, hop = mel_filters(mel, torch.device("cpu")), mel_window(mel), mel.hop_length
        power = F.pad(window.square(), (0, -mel.n_fft % hop)).view(-1, hop).sum(dim=0)
        buffers = {
            "filters": filters,
            "spread": F.normalize(filters, p=1, dim=1).T.contiguous(),
            "window": window,
            "dual_window": window / power.repeat(self.overlap + 1)[: mel.n_fft],
            "noise": torch.randn(_NOISE_PERIOD * hop, generator=torch.Generator().manual_seed(0)),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, mel: Tensor) -> Tensor:
        """[batch, mels, frames] to [batch, 1, frames * hop], as BigVGAN does."""
        n_fft, hop = self.mel.n_fft, self.mel.hop_length
        target = F.pad(mel, (self.overlap, self.overlap), mode="replicate").clamp(max=_MAX_LOG_MEL).exp().mT
        length = (target.shape[1] - 1) * hop + n_fft
        spectrum = self._stft(self.noise.repeat(length // len(self.noise) + 1)[None, :length])
        audio, previous = self._fit(spectrum, target), None
        for _ in range(_ITERATIONS):
            pushed = audio if previous is None else audio + _MOMENTUM * (audio - previous)
            audio, previous = self._fit(self._stft(pushed), target), audio
        start = self.overlap * hop + (n_fft if self.mel.centered else n_fft - hop) // 2
        return audio[:, None, start : start + mel.shape[-1] * hop]

    def _stft(self, audio: Tensor) -> Tensor:
        return torch.fft.rfft(audio.unfold(-1, self.mel.n_fft, self.mel.hop_length) * self.window)

    def _fit(self, spectrum: Tensor, target: Tensor) -> Tensor:
        n_fft, hop = self.mel.n_fft, self.mel.hop_length
        magnitude = (spectrum.real.square() + spectrum.imag.square()).sqrt()
        gain = (target / (magnitude @ self.filters + 1e-8)) @ self.spread
        frames = torch.fft.irfft(spectrum * gain, n_fft) * self.dual_window
        audio = frames.new_zeros(len(frames), frames.shape[1] + self.overlap, hop)
        for number, part in enumerate(frames.split(hop, dim=-1)):
            audio[:, number : number + frames.shape[1], : part.shape[-1]] += part
        return audio.flatten(1)[:, : (frames.shape[1] - 1) * hop + n_fft]
