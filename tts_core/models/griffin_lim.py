"""The Griffin-Lim vocoder, which needs no trained weights."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters, mel_window
from tts_core.models.overlap_add import overlap_add

_ITERATIONS = 32
_MOMENTUM = 0.99
_START_PERIOD = 128  # frames after which the random phases repeat, so that chunks which start on this grid agree
_MAX_LOG_MEL = 12.0  # far above a full-scale signal; keeps exp() finite for a model that has not learned yet


class GriffinLim(nn.Module):
    """Fast Griffin-Lim (Perraudin et al., 2013). torchaudio's takes its initial phases from the global RNG."""

    inverse: Tensor
    window: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.mel = mel
        reach = (_ITERATIONS + 1) * math.ceil(mel.n_fft / mel.hop_length - 1)
        self.context_frames = _START_PERIOD * math.ceil(reach / _START_PERIOD)
        self.register_buffer("inverse", torch.linalg.pinv(mel_filters(mel, torch.device("cpu"))), persistent=False)
        self.register_buffer("window", mel_window(mel), persistent=False)

    def forward(self, mel: Tensor) -> Tensor:
        """Maps a mel [batch, mels, frames] to audio [batch, 1, frames * hop], as BigVGAN does."""
        n_fft, hop, num_samples = self.mel.n_fft, self.mel.hop_length, mel.shape[-1] * self.mel.hop_length
        magnitude = (self.inverse.T @ mel.clamp(max=_MAX_LOG_MEL).exp()).clamp(min=0)
        magnitude = F.pad(magnitude, (0, 1), mode="replicate")  # the frame that is centred on the end
        turns = torch.rand(n_fft // 2 + 1, _START_PERIOD, generator=torch.Generator().manual_seed(0))
        turns = turns[:, torch.arange(magnitude.shape[-1]) % _START_PERIOD].to(mel.device, non_blocking=True)
        spectrum = torch.polar(magnitude, 2 * torch.pi * turns.expand_as(magnitude))
        previous = torch.zeros_like(spectrum)
        kept = slice(n_fft // 2, n_fft // 2 + num_samples)
        envelope = overlap_add(self.window.square().expand(1, magnitude.shape[-1], -1), hop)[:, kept]

        def waveform(spectrum: Tensor) -> Tensor:
            """Returns the inverse STFT. torch.istft would wait for the GPU each time, to check the envelope."""
            return overlap_add(torch.fft.irfft(spectrum.mT, n_fft) * self.window, hop)[:, kept] / envelope

        for _ in range(_ITERATIONS):
            audio = waveform(spectrum)
            rebuilt = torch.stft(audio, n_fft, hop, window=self.window, pad_mode="constant", return_complex=True)
            spectrum, previous = magnitude * (rebuilt - _MOMENTUM / (1 + _MOMENTUM) * previous).sgn(), rebuilt
        return F.pad(waveform(spectrum), (0 if self.mel.centered else hop // 2, 0))[:, None, :num_samples]
