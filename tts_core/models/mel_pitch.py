"""Reading the pitch from a mel spectrogram, by matching its ripple against the ripples of harmonic combs."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters

# Trained vocoders build on the combs and have an output for each, so a change to them would spoil stored weights.
_LOWEST_HZ, _HIGHEST_HZ = 55.0, 700.0
_STEPS_AN_OCTAVE = 96
_VALLEY = 0.04  # a comb's level between its harmonics
_FADE_HZ = 2500.0  # higher bins count for less, since they are too wide to show single harmonics
_FLAT_RIPPLE = 0.3  # a ripple with a norm below this matches nothing well
_GLIDE_STEPS = 3  # how far a pitch may move and still support the same pitch in a neighbouring frame
_SEARCH_STEPS = 10
_SHARPNESS = 40.0


class MelPitch(nn.Module):
    ripple: Tensor
    combs: Tensor
    log_hz: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        filters, hz = F.normalize(mel_filters(mel, torch.device("cpu")), p=1, dim=0), bin_frequencies(mel)
        centres = hz @ filters
        distance = (centres[:, None] - centres) / (100 + 0.05 * centres)
        envelope = (-0.5 * distance.square()).softmax(dim=0)
        ripple = (torch.eye(mel.num_mels) - envelope) * (-centres / _FADE_HZ).exp() * (centres > _LOWEST_HZ)
        log_hz = torch.arange(math.log(_LOWEST_HZ), math.log(_HIGHEST_HZ), math.log(2) / _STEPS_AN_OCTAVE)
        combs = ((_harmonics(log_hz.exp(), mel) + _VALLEY) @ filters).log() @ ripple
        self.register_buffer("ripple", ripple, persistent=False)
        self.register_buffer("combs", F.normalize(combs, dim=1), persistent=False)
        self.register_buffer("log_hz", log_hz, persistent=False)

    def forward(self, level: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the pitch in Hz and how well it matches, up to 1, both [batch, frames].

        `level` [batch, frames, mels] is the result of `Bands.level`. Unvoiced frames match poorly.
        """
        match = self.match(level)
        # Neighbouring frames vote on the rough pitch, which prevents most octave errors. Each then refines its own.
        votes = F.max_pool1d(match, 2 * _GLIDE_STEPS + 1, 1, _GLIDE_STEPS).clamp(min=0).square()
        pitch_hz, best = self.refine(_SHARPNESS * match, smooth(smooth(votes)))
        return pitch_hz, smooth(best) / _SHARPNESS

    def match(self, level: Tensor) -> Tensor:
        """Returns each frame's correlation with each comb, [batch, frames, pitches]."""
        ripple = level @ self.ripple
        return (ripple / (ripple.norm(dim=-1, keepdim=True) + _FLAT_RIPPLE)) @ self.combs.T

    def refine(self, logits: Tensor, votes: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the expected pitch in Hz and the highest logit, among the pitches near the one with most votes."""
        steps = torch.arange(len(self.log_hz), device=logits.device)
        logits = logits.masked_fill((steps - votes.argmax(dim=-1, keepdim=True)).abs() > _SEARCH_STEPS, -torch.inf)
        return (logits.softmax(dim=-1) @ self.log_hz).exp(), logits.amax(dim=-1)


def bin_frequencies(mel: MelConfig) -> Tensor:
    return torch.fft.rfftfreq(mel.n_fft, 1 / mel.sample_rate)


def _harmonics(pitch_hz: Tensor, mel: MelConfig) -> Tensor:
    """Returns the magnitudes [pitches, frequencies] of equal harmonics under a Hann window, two for each bin."""
    hz, pitch_hz = bin_frequencies(mel), pitch_hz[:, None]
    below = (hz / pitch_hz).floor().clamp(min=1) * pitch_hz
    offset = (torch.stack([below, below + pitch_hz]) - hz) * (mel.win_length or mel.n_fft) / mel.sample_rate
    return (offset.sinc() + (offset - 1).sinc() / 2 + (offset + 1).sinc() / 2).abs().sum(dim=0)


def smooth(x: Tensor) -> Tensor:
    """Averages over the three nearest frames of [batch, frames, ...]."""
    padded = torch.cat([x[:, :1], x, x[:, -1:]], dim=1)
    return (padded[:, :-2] + 2 * x + padded[:, 2:]) / 4
