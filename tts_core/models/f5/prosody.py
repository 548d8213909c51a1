"""Predicting how one of a model's speakers would time and intone a text."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.intonation import Errors, Intonation, gliding
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask

_DIM, _SPEAKER_DIM = 128, 16
# At a variation of 1, two takes differ as two recordings of one sentence do. Each pair of standard deviations is for
# the whole utterance, and for a word or two of it. Noise on single sounds would only slur them.
_LOG_DURATION_NOISE = (0.04, 0.07)
_PITCH_NOISE = (0.15, 0.25)  # in the speaker's spreads
_WANDER_TOKENS, _GLIDE_FRAMES = 13, 15


class Prosody(Intonation):
    """Intonation for each speaker, with durations. Noise makes another take of both."""

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__(arch, _DIM, depth=5, kernel_size=11)
        self.speaker_embed = nn.Sequential(speaker_table(arch, _SPEAKER_DIM), nn.Linear(_SPEAKER_DIM, _DIM))
        self.duration_head = nn.Sequential(nn.LayerNorm(_DIM), nn.Linear(_DIM, 1))
        self.corpus_range = self.corpus_range.repeat(arch.num_speakers + 1, 1)

    def durations(self, text: Text, noise: Tensor | None = None) -> Tensor:
        """Returns each token's frames [batch, tokens], not rounded. `noise` is [tokens]."""
        log_frames = self._log_durations(self._encode(text))
        if noise is not None:
            log_frames = log_frames + _wander(noise, *_LOG_DURATION_NOISE).to(log_frames.device)
        return log_frames.exp().clamp(min=1)

    def _embed(self, text: Text) -> Tensor:
        return super()._embed(text) + self.speaker_embed(text.speaker)[:, None]

    def _log_durations(self, encoded: Tensor) -> Tensor:
        return self.duration_head(encoded).float()[..., 0] + 2  # an untrained model predicts about 7 frames

    def _errors(self, text: Text, encoded: Tensor, outputs: Tensor, frame_mask: Tensor, contour: Tensor) -> Errors:
        assert text.durations is not None
        # A crop gives no frames to the tokens around it, and cuts short the two at its ends.
        is_outside = F.pad((text.durations == 0) & length_mask(text.lengths, text.ids.shape[1]), (1, 1))
        is_whole = (text.durations > 0) & ~is_outside[:, :-2] & ~is_outside[:, 2:]
        frames, log_frames = text.durations.clamp(min=1).float(), self._log_durations(encoded)
        deviance = log_frames.exp() - frames + frames * (frames.log() - log_frames)  # Poisson's, whose mean is unbiased
        return super()._errors(text, encoded, outputs, frame_mask, contour) | {"duration": (deviance, is_whole)}

    def _varied(self, contour: Tensor, text: Text, spread: float | Tensor, noise: Tensor | None) -> Tensor:
        if noise is None:
            return contour
        return contour + spread * gliding(_wander(noise, *_PITCH_NOISE), text, contour, _GLIDE_FRAMES)

    def _own_range(self, text: Text) -> Tensor:
        return self.corpus_range[text.speaker][0]


def speaker_table(arch: F5Architecture, dim: int) -> nn.Embedding:
    """Returns a vector for each speaker. They start small, so that a few hundred updates can move one far enough."""
    table = nn.Embedding(arch.num_speakers + 1, dim)
    nn.init.normal_(table.weight, std=0.1)
    return table


def _wander(noise: Tensor, overall: float, local: float) -> Tensor:
    """Turns white `noise` [tokens] into an offset and a slow drift, of these standard deviations."""
    window = (torch.pi * (torch.arange(_WANDER_TOKENS) + 0.5) / _WANDER_TOKENS).sin().square()
    drift = F.conv1d(noise[None, None], (window / window.norm())[None, None], padding=_WANDER_TOKENS // 2)[0, 0]
    return overall * noise[0] + local * drift
