"""How loud, how varied and how clipped a recording is. A few bytes for each short window describe any part of it."""

from typing import NamedTuple

import numpy as np

from tts_core.audio.reading import mono

_WINDOW = 1024
_SILENCE = 1e-4  # -80 dBFS, just above the dither of a 16-bit file
_SHORTEST_SOUND_S = 0.1  # a click is shorter, and a syllable is not
_FULL_SCALE = 0.98
_OVERSHOOT = 1.5  # a lossy codec rings above a clipped peak. Higher peaks are a float file's headroom
_NEAR_PEAK_DB = 3
_MEASURES = np.dtype(
    [("audible", "?"), ("rms_db", "i1"), ("peak_db", "i1"), ("at_full_scale", "u2"), ("flat_topped", "u2")]
)


class Levels(NamedTuple):
    is_silent: bool
    level_dbfs: int
    """The RMS level that the loudest tenth of a second reaches."""
    spread_db: int
    """How far that is above the level of the quietest twentieth of the time."""
    at_full_scale: float
    """The share of the samples that are at full scale."""
    flat_topped: float
    """The share of the samples that lie inside a flat peak, as where clipped audio was turned down afterwards."""


def measure_windows(block: np.ndarray) -> np.ndarray:
    """Returns a record of measures for each window of `block` [samples, channels]."""
    padding = -len(block) % _WINDOW
    mean = np.pad(mono(block), (0, padding), mode="edge").reshape(-1, _WINDOW)
    channels = np.pad(np.ascontiguousarray(block.T), ((0, 0), (0, padding))).reshape(block.shape[1], -1, _WINDOW)
    size = np.abs(channels)
    peaks = size.max(axis=2, keepdims=True)
    repeats = channels[..., 1:] == channels[..., :-1]
    is_flat_top = repeats[..., 1:] & repeats[..., :-1] & (size[..., 1:-1] > 0.9 * peaks)

    windows = np.empty(len(mean), _MEASURES)
    windows["audible"] = np.abs(mean).max(axis=1) > _SILENCE
    windows["rms_db"] = _decibels(mean.std(axis=1, dtype=np.float64))  # which leaves out any DC offset
    windows["peak_db"] = _decibels(peaks.max(axis=(0, 2)))
    windows["at_full_scale"] = np.count_nonzero((size >= _FULL_SCALE) & (peaks < _OVERSHOOT), axis=2).max(axis=0)
    windows["flat_topped"] = np.count_nonzero(is_flat_top, axis=2).max(axis=0)
    return windows


def levels_between(windows: np.ndarray, start: int, end: int, sample_rate: int) -> Levels:
    """Returns the levels of the samples from `start` to `end`."""
    windows = windows[start // _WINDOW : -(-end // _WINDOW)]
    rms_db = np.sort(windows["rms_db"]).tolist()
    level = rms_db[-min(round(_SHORTEST_SOUND_S * sample_rate / _WINDOW) or 1, len(rms_db))]
    loudest = windows[windows["peak_db"] >= windows["peak_db"].max() - _NEAR_PEAK_DB]
    clipped = (int(loudest[name].sum()) / (len(windows) * _WINDOW) for name in ("at_full_scale", "flat_topped"))
    return Levels(not windows["audible"].any(), level, level - rms_db[len(rms_db) // 20], *clipped)


def _decibels(amplitudes: np.ndarray) -> np.ndarray:
    return np.round(20 * np.log10(amplitudes.clip(1e-6, 1e6)))
