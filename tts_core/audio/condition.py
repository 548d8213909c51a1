"""The condition of one recording of speech: its level, noise, echo and band, and the limits that judge them.

No clean copy is needed, and nothing here imports torch. One clip's noise and echo are rough estimates, so a corpus is
judged by `typical`, the median of its clips.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_high, median_low
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Fault = Literal["silent", "quiet", "clipped", "noisy", "echoing", "narrow", "cut off"]

SILENT_DBFS, QUIET_DBFS = -70.0, -45.0
MAX_CLIPPED = 0.001
NOISY_DB, VERY_NOISY_DB = 30.0, 5.0
ECHOING_S, VERY_ECHOING_S = 0.25, 0.65
NARROW_HZ = 5000
BAND_STEP_HZ = 50

# Lengths are in frames, which last 20 ms and start 10 ms apart.
_FRAMES_PER_S = 100
_NOTHING = 1e-14  # a power far below that of 16-bit rounding
_FULL_SCALE = 0.98
_BAND_EDGES_HZ = (50, 300, 700, 1200, 1800, 2600, 3600, 5000, 8000)
_SPEECH_RANGE_DB, _BAND_RANGE_DB, _MAX_SNR_DB = 20, 60, 80.0
_PAUSE_FRAMES = 10
_MINIMUM_BIAS = {_PAUSE_FRAMES: 1.4, 2: 5.0}  # a steady noise's mean, over its quietest stretch of so many frames
_PADDED_FRAMES = 150
_FALL_DB = (10, 25)  # below a peak. The first part of a fall is the end of the direct sound, and says nothing of a room
_LONGEST_FALL_FRAMES, _MIN_FALLS, _FAST_FALLS_PERCENT = 70, 4, 25
_EDGE_FRAMES, _EDGE_DB = 2, 10


@dataclass(frozen=True)
class Condition:
    level_dbfs: float
    """The RMS level of the speech, without its pauses."""
    clipped: float
    """The share of the samples that are at full scale."""
    snr_db: float
    """How far the speech is above the steady noise, up to 80 dB. Without any pause, it comes out too low."""
    decay_s: float | None
    """The time in which the sound would fall by 60 dB when the speech stops. It is None if too few falls stand clear of
    the noise. A microphone near the mouth makes it shorter than the room's reverberation time."""
    band_hz: int
    """The highest frequency at which the speech stands above the noise."""
    is_cut_off: bool
    """Whether the speech is still loud at the first or the last sample."""

    @property
    def faults(self) -> list[Fault]:
        if self.level_dbfs < SILENT_DBFS:
            return ["silent"]
        found: dict[Fault, bool] = {
            "quiet": self.level_dbfs < QUIET_DBFS,
            "clipped": self.clipped > MAX_CLIPPED,
            "noisy": self.snr_db < NOISY_DB,
            "echoing": (self.decay_s or 0) > ECHOING_S,
            "narrow": self.band_hz < NARROW_HZ,
            "cut off": self.is_cut_off,
        }
        return [fault for fault, is_found in found.items() if is_found]

    @property
    def needs_cleaning(self) -> bool:
        return "noisy" in self.faults or "echoing" in self.faults


def measure_condition(samples: np.ndarray, sample_rate: int) -> Condition:
    """Measures mono `samples` [samples], whose full scale is 1. Leave the pauses in, since they show the noise."""
    power = _spectrogram(samples, sample_rate)
    noise, total = _noise(power), power.sum(axis=1)
    is_speech = _is_speech(total, noise.sum())
    level = total[is_speech].mean()
    edge = max(total[:_EDGE_FRAMES].mean(), total[-_EDGE_FRAMES:].mean())
    return Condition(
        level_dbfs=float(_db(level)),
        clipped=np.count_nonzero(np.abs(samples) >= _FULL_SCALE) / max(len(samples), 1),
        snr_db=float(np.clip(_db(level - noise.sum()) - _db(noise.sum()), -_MAX_SNR_DB, _MAX_SNR_DB)),
        decay_s=_decay_s(_in_bands(power)[:, 1:], noise[1:]),
        band_hz=band_limit_hz(_speech_spectrum(power)),
        is_cut_off=bool(_db(edge - noise.sum()) > _db(level) - _EDGE_DB),
    )


def typical(conditions: Sequence[Condition]) -> Condition:
    """Returns the median of each measure over one or more clips."""
    decays_s = [each.decay_s for each in conditions if each.decay_s is not None]
    return Condition(
        level_dbfs=median_high(each.level_dbfs for each in conditions),
        clipped=median_low(each.clipped for each in conditions),
        snr_db=median_high(each.snr_db for each in conditions),
        decay_s=median_low(decays_s) if decays_s else None,
        band_hz=median_high(each.band_hz for each in conditions),
        is_cut_off=median_low(each.is_cut_off for each in conditions),
    )


def speech_spectrum(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Returns the long-term spectrum of what stands above the noise, at every BAND_STEP_HZ, in dB below its peak."""
    return _speech_spectrum(_spectrogram(samples, sample_rate))


def band_limit_hz(spectrum: np.ndarray) -> int:
    """Returns the highest frequency that is within 60 dB of the peak of a `speech_spectrum`."""
    return BAND_STEP_HZ * int(np.flatnonzero(spectrum > -_BAND_RANGE_DB)[-1])


def _spectrogram(samples: np.ndarray, sample_rate: int) -> np.ndarray:
    """Returns powers [frames, bins]. A frame's bins add up to its mean square."""
    size, hop = round(sample_rate / BAND_STEP_HZ), round(sample_rate / _FRAMES_PER_S)
    samples = np.pad(np.nan_to_num(samples, posinf=0, neginf=0), (0, max(size - len(samples), 0)))
    frames, window = sliding_window_view(samples, size)[::hop].astype(np.float64), np.hanning(size + 1)[:-1]
    spectra = np.fft.rfft((frames - np.average(frames, axis=1, weights=window)[:, None]) * window)
    return np.abs(spectra) ** 2 * (2 / (size * np.square(window).sum()))


def _is_speech(total: np.ndarray, noise: float) -> np.ndarray:
    """Marks the frames above the noise that are near the loudest tenth of a second, which a click cannot fill."""
    loudest = np.sort(total)[-_PAUSE_FRAMES:][0]
    return (_db(total) >= _db(loudest) - _SPEECH_RANGE_DB) & (total >= min(2 * noise, loudest))


def _in_bands(power: np.ndarray) -> np.ndarray:
    edges = [hz // BAND_STEP_HZ for hz in _BAND_EDGES_HZ]
    return np.stack([power[:, low:high].sum(axis=1) for low, high in pairwise(edges)], axis=1)


def _without_padding(power: np.ndarray) -> np.ndarray:
    """Drops the digital silence that editors and codecs add, which would hide the noise. A single word keeps it."""
    sounding = power[power.sum(axis=1) > 1e4 * _NOTHING]
    return sounding[2:-2] if _PADDED_FRAMES < len(sounding) < len(power) else power


def _noise(power: np.ndarray) -> np.ndarray:
    """Returns each band's power in its quietest pause. A clip that has none still has moments between its sounds."""
    bands = _in_bands(_without_padding(power))
    return np.min([bias * _moving_mean(bands, length).min(axis=0) for length, bias in _MINIMUM_BIAS.items()], axis=0)


def _speech_spectrum(power: np.ndarray) -> np.ndarray:
    smooth = _moving_mean(np.pad(_without_padding(power).T, ((4, 4), (0, 0)), mode="edge"), 9).T
    stretches = _moving_mean(smooth, _PAUSE_FRAMES)
    # A steady noise varies by less than 10 dB between such stretches, and speech by more.
    is_speech = stretches.max(axis=0) > 10 * np.percentile(stretches, 5, axis=0)
    spectrum = _db(power.mean(axis=0) * is_speech)
    return spectrum - spectrum.max() if is_speech.any() else np.zeros(1)


def _decay_s(bands: np.ndarray, noise: np.ndarray) -> float | None:
    """Times the falls from each band's peaks. A voice can stop at once, so the faster ones show the room's limit."""
    upper, lower = _FALL_DB
    lengths = []
    for level, floor in zip(_db(_moving_mean(bands, 2) - noise).T, _db(noise), strict=True):
        ahead = sliding_window_view(np.pad(level, (0, _LONGEST_FALL_FRAMES), mode="edge"), _LONGEST_FALL_FRAMES + 1)
        is_peak = (level > np.roll(level, 1)) & (level - lower > max(floor, level.max() - 50))
        ends: set[int] = set()
        for fall in np.flatnonzero(is_peak).tolist():
            depth = level[fall] - ahead[fall]
            end = int(np.argmax(depth >= lower))
            if end and depth[:end].min() >= 0 and not ends & set(range(fall, fall + end + 1)):
                ends.add(fall + end)
                deepest = np.maximum.accumulate(depth[: end + 1])
                lengths.append(np.diff(np.interp(_FALL_DB, deepest, np.arange(end + 1)))[0])
    if len(lengths) < _MIN_FALLS:
        return None
    return float(np.percentile(lengths, _FAST_FALLS_PERCENT)) / _FRAMES_PER_S * 60 / (lower - upper)


def _moving_mean(values: np.ndarray, length: int) -> np.ndarray:
    return sliding_window_view(values, min(length, len(values)), axis=0).mean(axis=-1)


def _db(power: np.ndarray | float) -> np.ndarray:
    return 10 * np.log10(np.maximum(power, _NOTHING))
