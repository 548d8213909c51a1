"""Simulating rooms, noise, hum and narrow bands on waveforms, with statistical impulse responses.

`rooms.py` is quicker, but has no phases, so it cannot show how an echo interferes with a voice's harmonics.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

_REVERBERANT, _NOISY, _HUMMING, _WAVERING, _NARROW, _HIGH_PASSED = 0.75, 0.8, 0.25, 0.3, 0.25, 0.2  # shares of items
_DECAY_S = (0.2, 1.6)  # the time to fall by 60 dB
_DIRECT_TO_REVERBERANT_DB = (-8.0, 12.0)
_SIGNAL_TO_NOISE_DB = (5.0, 40.0)
_SIGNAL_TO_HUM_DB = (8.0, 35.0)
_BAND_LIMITS_HZ = (3400.0, 11000.0)
_HUM_HARMONICS = 30
_CURVE_KNOTS = 12


def recorded_in_random_rooms(audio: Tensor, sample_rate: int) -> Tensor:
    """Returns each item of `audio` [batch, samples] as if recorded in a room of its own. Its speech has an RMS near 1.

    The echo of an item's end wraps around to its start, as if more speech had gone before.
    """
    room = _Rooms(audio, sample_rate)
    dry = torch.fft.rfft(audio)
    heard = dry * (1 + room.reflections() * room.chance(_REVERBERANT))
    heard = heard * (_rms(dry) / _rms(heard)) * room.band_limit()
    noise = room.noise() * _gain(-room.between(*_SIGNAL_TO_NOISE_DB)) * room.chance(_NOISY)
    noise = noise + room.hum() * _gain(-room.between(*_SIGNAL_TO_HUM_DB)) * room.chance(_HUMMING)
    heard = torch.fft.irfft((heard + noise) * room.band_limit() * room.high_pass(), audio.shape[1])
    return heard + torch.randn_like(audio) * _gain(-room.between(50, 80))  # as quantisation fills what is left empty


class _Rooms:
    """Random spectra [batch, frequencies], and random values [batch, 1]."""

    def __init__(self, audio: Tensor, sample_rate: int) -> None:
        self._audio, self._rate, self._length = audio, sample_rate, audio.shape[1]
        self._hz = torch.fft.rfftfreq(self._length, 1 / sample_rate, device=audio.device)
        self._octaves = (self._hz.clamp(min=50) / 1000).log2()

    def between(self, low: float, high: float) -> Tensor:
        return self._audio.new_empty(len(self._audio), 1).uniform_(low, high)

    def log_between(self, low: float, high: float) -> Tensor:
        return low * (high / low) ** self.between(0, 1)

    def chance(self, share: float) -> Tensor:
        return self.between(0, 1) < share

    def reflections(self) -> Tensor:
        """Returns the response without the direct sound: single reflections that thicken into a decaying noise."""
        time = torch.arange(self._length // 2, device=self._hz.device) / self._rate
        density = (time / self.log_between(0.02, 0.3)).square().clamp(0.002, 1)
        arrivals = torch.randn_like(density) * (torch.rand_like(density) < density) * density.rsqrt()
        arrivals = arrivals * (time > self.log_between(0.001, 0.04))
        decay_s = self.log_between(*_DECAY_S)
        low, high = (
            torch.fft.rfft(arrivals * _gain((-60 * time / each).clamp(min=-120)), self._length)
            for each in (decay_s, decay_s * self.between(0.4, 1))  # high frequencies die away sooner
        )
        share = (self._hz / self.log_between(800, 6000)).square().add(1).reciprocal()
        response = (low * share + high * (1 - share)) * _gain(2 * self._colour())
        return response * (_gain(-self.between(*_DIRECT_TO_REVERBERANT_DB)) / _rms(response))

    def noise(self) -> Tensor:
        """Returns the spectrum of a coloured noise with an RMS of 1, whose level may waver."""
        wavering = _gain(3 * self._curve(self._length) * self.chance(_WAVERING))
        colour = _gain(self.between(-7, 1) * self._octaves + 3 * self._colour())
        return self._at_unit_rms(torch.fft.rfft(torch.randn_like(self._audio) * wavering) * colour)

    def hum(self) -> Tensor:
        number = torch.arange(1, _HUM_HARMONICS + 1, device=self._hz.device)
        mains_hz = 50 + 10 * self.chance(0.5)
        bins = (number * mains_hz * self._length / self._rate).round().long()
        harmonics = torch.randn_like(bins, dtype=torch.complex64) * number ** -self.between(0.3, 2)
        return self._at_unit_rms(harmonics.new_zeros(len(bins), len(self._hz)).scatter(1, bins, harmonics))

    def band_limit(self) -> Tensor:
        above = (self._hz / self.log_between(*_BAND_LIMITS_HZ) - 1) / self.between(0.02, 0.15)
        return _gain(-80 * above.clamp(0, 1) * self.chance(_NARROW))

    def high_pass(self) -> Tensor:
        below = (self.log_between(60, 300) / 1000).log2() - self._octaves
        return _gain(-12 * below.clamp(min=0) * self.chance(_HIGH_PASSED))

    def _colour(self) -> Tensor:
        """Returns a curve that is smooth over the octaves."""
        position = (self._octaves - self._octaves[0]) / (self._octaves[-1] - self._octaves[0])
        return self._curve(1000)[:, (999 * position).long()]

    def _curve(self, length: int) -> Tensor:
        knots = self._audio.new_empty(len(self._audio), 1, _CURVE_KNOTS).normal_()
        return F.interpolate(knots, length, mode="linear", align_corners=True)[:, 0]

    def _at_unit_rms(self, spectrum: Tensor) -> Tensor:
        return spectrum * (self._length**0.5 / _rms(spectrum))


def _gain(decibels: Tensor) -> Tensor:
    return (decibels * 0.115129).exp()  # ln(10) / 20


def _rms(spectrum: Tensor) -> Tensor:
    return (2 * torch.view_as_real(spectrum).flatten(1).square().mean(dim=1, keepdim=True)).sqrt() + 1e-9
