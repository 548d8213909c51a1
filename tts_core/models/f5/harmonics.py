"""Pitch as the backbone sees it: the ripple that a voice's harmonics leave in a log-mel frame.

A small network that has to draw the harmonics by itself lets them wander and smear, which sounds hoarse. Given the
ripple, it only has to say how deep the ripple is in each bin.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters

NUM_PITCH_SCALARS = 3
"""The features that follow the ripple: voicing, the pitch itself, and how fast it moves."""

_LOWEST_HZ, _OCTAVES, _STEPS_PER_OCTAVE = 40.0, 5, 200
_NOISE_FLOOR = 0.05  # between the harmonics, relative to their peaks


class Harmonics(nn.Module):
    ripples: Tensor
    """[pitches, mels]. It is stored with the weights, which depend on it."""

    def __init__(self, num_mels: int) -> None:
        super().__init__()
        self.register_buffer("ripples", torch.zeros(_OCTAVES * _STEPS_PER_OCTAVE, num_mels))

    def fill(self, mel: MelConfig) -> None:
        """Compute the ripples of a new model."""
        pitches = _LOWEST_HZ * 2 ** (torch.arange(len(self.ripples))[:, None] / _STEPS_PER_OCTAVE)
        frequencies = torch.linspace(0, mel.sample_rate / 2, mel.n_fft // 2 + 1)
        window_s = (mel.win_length or mel.n_fft) / mel.sample_rate
        power = torch.zeros(len(pitches), len(frequencies))
        for neighbour in (-1, 0, 1):
            number = (frequencies / pitches).round() + neighbour
            offset = (frequencies - number * pitches) * window_s
            hann_response = offset.sinc() + ((offset - 1).sinc() + (offset + 1).sinc()) / 2
            power += hann_response.square() * (number > 0)
        magnitude, filters = power.sqrt() + _NOISE_FLOOR, mel_filters(mel, pitches.device)
        self.ripples = (magnitude @ filters / (magnitude.mean(dim=1, keepdim=True) * filters.sum(dim=0))).log()

    def forward(self, pitch: Tensor) -> Tensor:
        """From `pitch` [batch, frames] in Hz to [batch, frames, mels + NUM_PITCH_SCALARS], all 0 where it is 0."""
        voiced = pitch > 0
        octaves = (pitch.clamp(min=_LOWEST_HZ) / _LOWEST_HZ).log2()
        ripple = self.ripples[(octaves * _STEPS_PER_OCTAVE).round().long().clamp(max=len(self.ripples) - 1)]
        # A moving pitch smears the upper harmonics.
        semitones_moved = F.pad(12 * octaves.diff().abs() * voiced[:, :-1], (1, 0)).clamp(max=2)
        scalars = torch.stack([torch.ones_like(octaves), 2 * (octaves - 2), semitones_moved], dim=-1)
        return torch.cat([ripple, scalars], dim=-1) * voiced[..., None]
