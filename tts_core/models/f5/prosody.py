"""Predicting how one of a model's speakers would time and intone a text, and how much another reading might differ."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.intonation import Errors, Intonation
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask, token_of_frame

_DIM, _SPEAKER_DIM = 128, 16
_WANDER_TOKENS = 9  # readings differ word by word. Noise on single sounds would only slur them
_MAX_LOG_DURATION_SPREAD = 0.5


class Prosody(Intonation):
    """Intonation for each speaker, with durations. Both come with their expected error, which sizes the sampling."""

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__(arch, _DIM, depth=5, kernel_size=11, num_outputs=3)
        self.speaker_embed = nn.Sequential(speaker_table(arch, _SPEAKER_DIM), nn.Linear(_SPEAKER_DIM, _DIM))
        self.duration_head = nn.Sequential(nn.LayerNorm(_DIM), nn.Linear(_DIM, 2))
        self.corpus_range = self.corpus_range.repeat(arch.num_speakers + 1, 1)

    def durations(self, text: Text, noise: Tensor | None = None) -> Tensor:
        """Returns each token's frames [tokens], not rounded, for a batch of one text. `noise` is [tokens]."""
        log_frames, log_spread = (each[0].cpu() for each in self._log_durations(self._encode(text)))
        if noise is not None:
            log_frames = log_frames + log_spread.exp().clamp(max=_MAX_LOG_DURATION_SPREAD) * _wander(noise)
        return log_frames.exp().clamp(min=1)

    def _embed(self, text: Text) -> Tensor:
        return super()._embed(text) + self.speaker_embed(text.speaker)[:, None]

    def _log_durations(self, encoded: Tensor) -> tuple[Tensor, Tensor]:
        log_frames, log_spread = self.duration_head(encoded).float().unbind(dim=-1)
        return log_frames + 2, log_spread - 1  # an untrained model predicts about 7 frames

    def _errors(self, text: Text, encoded: Tensor, outputs: Tensor, frame_mask: Tensor, contour: Tensor) -> Errors:
        assert text.durations is not None
        # A crop gives no frames to the tokens around it, and cuts short the two at its ends.
        is_outside = F.pad((text.durations == 0) & length_mask(text.lengths, text.ids.shape[1]), (1, 1))
        is_whole = (text.durations > 0) & ~is_outside[:, :-2] & ~is_outside[:, 2:]
        frames, (log_frames, log_spread) = text.durations.clamp(min=1).float(), self._log_durations(encoded)
        deviance = log_frames.exp() - frames + frames * (frames.log() - log_frames)  # Poisson's, whose mean is unbiased
        voiced = contour.isfinite()
        return super()._errors(text, encoded, outputs, frame_mask, contour) | {
            "duration": (deviance, is_whole),
            "duration_spread": (_laplace(frames.log() - log_frames, log_spread), is_whole),
            "pitch_spread": (_laplace(contour.nan_to_num() - outputs[..., 0], outputs[..., 2]), voiced),
        }

    def _sampled(self, text: Text, outputs: Tensor, noise: Tensor | None) -> Tensor:
        if noise is None:
            return outputs[0]
        assert text.durations is not None
        return outputs[0] + outputs[2].exp() * _wander(noise)[token_of_frame(text.durations.cpu(), outputs.shape[1])[0]]

    def _own_range(self, text: Text) -> Tensor:
        return self.corpus_range[text.speaker][0]


def speaker_table(arch: F5Architecture, dim: int) -> nn.Embedding:
    """Returns a vector for each speaker. They start small, so that a few hundred updates can move one far enough."""
    table = nn.Embedding(arch.num_speakers + 1, dim)
    nn.init.normal_(table.weight, std=0.1)
    return table


def _laplace(error: Tensor, log_spread: Tensor) -> Tensor:
    """The negative log-likelihood that fits the spread to the mean absolute `error`, and leaves the error as it is."""
    return error.detach().abs() * (-log_spread).exp() + log_spread


def _wander(noise: Tensor) -> Tensor:
    """Smooths white `noise` [tokens], and keeps its variance."""
    window = (torch.pi * (torch.arange(_WANDER_TOKENS) + 0.5) / _WANDER_TOKENS).sin().square()
    return F.conv1d(noise[None, None], (window / window.norm())[None, None], padding=_WANDER_TOKENS // 2)[0, 0]
