"""Simulating rooms, noise and narrow bands on mel spectrograms, which needs neither waveforms nor impulse responses."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import MAGNITUDE_FLOOR, mel_filters

_DB = math.log(10) / 10  # a decibel, as a natural logarithm of power
_ABSENT = -60.0  # a log power far below any mel's floor
_UNCHANGED, _REVERBERANT, _NOISY, _HUMMING, _NARROW, _HIGH_PASSED = 0.2, 0.8, 0.75, 0.2, 0.4, 0.4  # shares of the items
_DECAY_S = (0.15, 1.1)  # the time to fall by 60 dB
_DIRECT_TO_REVERBERANT_DB = (-6.0, 15.0)
_SIGNAL_TO_NOISE_DB = (10.0, 45.0)
_SIGNAL_TO_HUM_DB = (15.0, 40.0)
_BAND_LIMITS_HZ = (3400.0, 11500.0)
_BINS_PER_FLUCTUATION = 2.5  # neighbouring bins of a Hann window's transform rise and fall together


def in_random_rooms(mel: Tensor, real: Tensor, config: MelConfig) -> Tensor:
    """Returns each log-mel of `mel` [batch, frames, mels] as if recorded in a room of its own. Some stay as they are.

    `real` [batch, frames] is false for the padding at the end.
    """
    hz, log_gain, steadiness = _bands(config, mel.device)
    draw, octaves = _Draws(mel), (hz / 1000).log2()
    speech = (2 * mel).where(real[..., None], _ABSENT) - log_gain  # the log power of one frequency bin in each band
    level = speech.logsumexp(dim=(1, 2), keepdim=True) - real.sum(dim=1).log()[:, None, None]

    def at_level(spectrum: Tensor, below_db: tuple[float, float], share: float) -> Tensor:
        return (spectrum.log_softmax(dim=-1) + level - _DB * draw.between(*below_db)).where(draw.chance(share), _ABSENT)

    # High frequencies die away sooner. Early reflections colour each band in a way of its own.
    decay_s = draw.between(*_DECAY_S) * (draw.between(-0.25, 0.05) * octaves.clamp(min=0) + 0.1 * draw.curve()).exp()
    echo = _decaying(speech, 60 * _DB * config.frame_shift_s / decay_s)
    echo = echo + _DB * (1.5 * draw.curve() - draw.between(*_DIRECT_TO_REVERBERANT_DB))
    echo = echo.where(draw.chance(_REVERBERANT), _ABSENT)
    noise = at_level(_DB * (draw.between(-8, 1) * octaves + 4 * draw.curve()), _SIGNAL_TO_NOISE_DB, _NOISY)
    harmonics = 2 * (2 * math.pi * hz / draw.between(50, 120)).cos() - hz / draw.between(50, 300)
    direct = speech.logaddexp(at_level(harmonics, _SIGNAL_TO_HUM_DB, _HUMMING))
    heard = _with_fluctuation(direct, echo.logaddexp(noise), steadiness) + _DB * 3 * draw.curve()

    below = (draw.between(60, 350) / hz).log2().clamp(min=0) * draw.chance(_HIGH_PASSED)
    limit_hz = draw.between(*map(math.log, _BAND_LIMITS_HZ)).exp()
    above = ((hz / limit_hz - 1) / draw.between(0.02, 0.15)).clamp(0, 1) * draw.chance(_NARROW)
    heard = heard - _DB * (15 * below + above * draw.between(40, 100))
    rounding = at_level(torch.zeros_like(hz), (55, 90), 1.0)  # the noise of quantisation fills what is left empty
    heard = (_with_fluctuation(heard, rounding, steadiness) + log_gain) / 2
    return mel.where(draw.chance(_UNCHANGED), heard.clamp(min=math.log(MAGNITUDE_FLOOR)))


class _Draws:
    """Random values for each item of a batch, which broadcast over its frames."""

    def __init__(self, mel: Tensor) -> None:
        self._mel = mel

    def between(self, low: float, high: float) -> Tensor:
        return self._mel.new_empty(len(self._mel), 1, 1).uniform_(low, high)

    def chance(self, share: float) -> Tensor:
        return self.between(0, 1) < share

    def curve(self) -> Tensor:
        """Returns a smooth curve over the bands, of about unit variance."""
        knots = self._mel.new_empty(len(self._mel), 1, 12).normal_()
        return F.interpolate(knots, self._mel.shape[-1], mode="linear", align_corners=True)


def _decaying(power: Tensor, rate: Tensor) -> Tensor:
    """Spreads each frame's power over the later frames, falling by `rate` nats a frame. Both powers are logarithms."""
    ramp = rate * torch.arange(power.shape[1], device=power.device)[:, None]
    tail = (power + ramp).logcumsumexp(dim=1) - ramp + (-(-rate).expm1()).log()
    return F.pad(tail[:, :-1], (0, 0, 1, 0), value=_ABSENT)


def _with_fluctuation(steady: Tensor, diffuse: Tensor, steadiness: Tensor) -> Tensor:
    """Adds two log powers as waves add, where `diffuse` has a random amplitude and phase. Wide bands average it out."""
    total = steady.logaddexp(diffuse)
    waves = steady.new_empty(2, len(steady), steady.shape[1] + 1, steady.shape[2] + 1).normal_()
    waves = waves[:, :, 1:] + waves[:, :, :-1]  # frames overlap, and so do bands
    in_phase, across = (waves[..., 1:] + waves[..., :-1]) * ((diffuse - total).exp() / 8).sqrt()
    relative = (((steady - total) / 2).exp() + in_phase).square() + across.square()
    return total + (relative + 1e-3).log() / steadiness


@cache
def _bands(config: MelConfig, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Returns each band's centre in Hz, its log gain in power, and how much steadier it is than a single bin."""
    filters = mel_filters(config, device)
    gain = filters.sum(dim=0).clamp(min=1e-9)
    hz = torch.linspace(0, config.sample_rate / 2, len(filters), device=device) @ filters / gain
    num_bins = gain.square() / filters.square().sum(dim=0).clamp(min=1e-18)
    return hz.clamp(min=1), 2 * gain.log(), (num_bins / _BINS_PER_FLUCTUATION).clamp(min=1).sqrt()
