"""SpeechTokenizer's mel and distillation losses."""

import warnings

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from tts_core.audio.mel import MAGNITUDE_FLOOR

_N_FFT, _HOP_LENGTH, _NUM_MELS = 1024, 240, 80


class LossMel(nn.Module):
    """The mel spectrogram for one scale of the multi-scale loss. Each scale halves the previous window and hop."""

    filters: Tensor
    window: Tensor

    def __init__(self, sample_rate: int, scale: int) -> None:
        super().__init__()
        self._n_fft, self._hop_length = _N_FFT >> scale, _HOP_LENGTH >> scale
        with warnings.catch_warnings(action="ignore"):  # torchaudio warns of mel filters that cover no FFT bin
            filters = melscale_fbanks(self._n_fft // 2 + 1, 0, sample_rate / 2, _NUM_MELS, sample_rate, "slaney", "htk")
        self.register_buffer("filters", filters[:, filters.any(dim=0)])
        self.register_buffer("window", torch.hann_window(self._n_fft))

    def forward(self, audio: Tensor) -> Tensor:
        """Maps waveforms [batch, samples] to mel magnitudes [batch, frames, mels], in fp32."""
        margin = (self._n_fft - self._hop_length) // 2
        with torch.autocast(audio.device.type, enabled=False):
            frames = F.pad(audio.float(), (margin, margin), mode="reflect").unfold(-1, self._n_fft, self._hop_length)
            return (torch.fft.rfft(frames * self.window).abs() @ self.filters).clamp(min=MAGNITUDE_FLOOR)


def log_error(mel: Tensor, target: Tensor) -> Tensor:
    return F.l1_loss(mel.log(), target.log())


def relative_error(mel: Tensor, target: Tensor) -> Tensor:
    return torch.linalg.vector_norm(mel - target) / torch.linalg.vector_norm(target).clamp(min=1e-2)


def d_axis_loss(student: Tensor, teacher: Tensor, mask: Tensor) -> Tensor:
    """Returns the distillation loss on the cosine similarity along time, for each dimension of [batch, frames, width].

    Only the frames in `mask` count.
    """
    cosine = F.cosine_similarity(student * mask[..., None], teacher * mask[..., None], dim=1)
    return _masked_mean(-F.logsigmoid(cosine).mean(dim=1), mask.any(dim=1))


def t_axis_loss(student: Tensor, teacher: Tensor, mask: Tensor, lambda_sim: float) -> Tensor:
    """Returns the distillation loss on the L1 distance and the cosine similarity of each frame in `mask`."""
    cosine = F.cosine_similarity(student, teacher, dim=2)
    return _masked_mean((student - teacher).abs().mean(dim=2) - lambda_sim * F.logsigmoid(cosine), mask)


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
