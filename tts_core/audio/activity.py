"""Finding the speech in a mono waveform [samples], among silence, steady noise, clicks and a DC offset."""

import torch
import torch.nn.functional as F
from torch import Tensor

# Lengths are in windows of 10 ms, and levels are ratios of power.
_WINDOWS_PER_S = 100
_SILENCE = 1e-4  # relative to the loudest speech
_SMOOTHING_WINDOWS = 5  # a median of this many ignores a click
_CLICK = 4.0  # relative to that median

_STEADY_WINDOWS = 40
_STEADY_RANGE = 2.5  # between the 10th and 90th percentiles
_LOUDEST_NOISE = 0.03  # relative to the loudest speech
_ABOVE_NOISE = 3.0

_PAUSE_WINDOWS = 15  # the closure of a stop consonant is shorter
_SYLLABLE_WINDOWS, _SYLLABLE_RANGE = 7, 30.0  # a syllable stays near its peak for this long, and a knock does not

_HARMLESS_OFFSET = 0.02  # relative to the standard deviation


def speech_range(audio: Tensor, sample_rate: int, margin_s: float = 0.1) -> slice:
    """Returns the samples from the first speech to the last, with a margin. If there is no speech, that is all of them.

    A window is silent if it is 40 dB below the loudest speech, or not clearly above a steady noise such as hiss or hum.
    """
    window, margin = sample_rate // _WINDOWS_PER_S, round(margin_s * sample_rate)
    power = _power(audio, window)
    smooth = _smoothed(power)
    without_clicks = power.where(power <= _CLICK * smooth, smooth)
    start, end = 0, len(power)
    for _ in range(2):  # the first pass may take its peak from a knock that is louder than the speech
        peak = float(without_clicks[start:end].max())
        threshold = max(_SILENCE * peak, _ABOVE_NOISE * _steady_noise(power, smooth, peak))
        sounds = _sounds(power > threshold)
        if not (spoken := [each for each in sounds if _has_syllable(without_clicks[each])]):
            break
        start, end = int(spoken[0][0]), int(spoken[-1][-1]) + 1
    return slice(max(0, start * window - margin), min(len(audio), end * window + margin))


def speech_level(speech: Tensor, sample_rate: int) -> float:
    """Returns the RMS level of trimmed speech, leaving out any clicks that are far louder than it."""
    window = sample_rate // _WINDOWS_PER_S
    power = _power(speech, window)
    is_click = power > _CLICK * _smoothed(power).max()
    return float(speech[~is_click.repeat_interleave(window)[: len(speech)]].square().mean().sqrt())


def dc_offset(speech: Tensor) -> float:
    """Returns the mean, or 0 if it is no more than any short stretch of sound has by chance."""
    mean = float(speech.mean())
    return mean if abs(mean) > _HARMLESS_OFFSET * float(speech.std(correction=0)) else 0.0


def _power(audio: Tensor, window: int) -> Tensor:
    """Returns each window's variance, which an offset or a slow drift leaves alone."""
    mean, mean_square = F.avg_pool1d(torch.stack([audio.double(), audio.double().square()]), window, ceil_mode=True)
    return (mean_square - mean.square()).clamp(min=0)


def _smoothed(power: Tensor) -> Tensor:
    reach = _SMOOTHING_WINDOWS // 2
    return F.pad(power, (reach, reach)).unfold(0, _SMOOTHING_WINDOWS, 1).median(dim=1).values


def _steady_noise(power: Tensor, smooth: Tensor, peak: float) -> float:
    """Returns the level of the loudest stretch that is too steady and too quiet to be speech, or 0."""
    if len(power) < _STEADY_WINDOWS:
        return 0.0
    low, high = smooth.unfold(0, _STEADY_WINDOWS, 1).quantile(smooth.new_tensor([0.1, 0.9]), dim=1)
    is_noise = (high <= _STEADY_RANGE * low) & (high <= _LOUDEST_NOISE * peak)
    return float((power.unfold(0, _STEADY_WINDOWS, 1).quantile(0.75, dim=1) * is_noise).max())


def _sounds(is_loud: Tensor) -> list[Tensor]:
    """Returns the indices of the loud windows, in groups that pauses separate."""
    loud = is_loud.nonzero()[:, 0]
    return list(loud.tensor_split((loud.diff() > _PAUSE_WINDOWS).nonzero()[:, 0] + 1))


def _has_syllable(power: Tensor) -> bool:
    return len(power) >= _SYLLABLE_WINDOWS and int((power * _SYLLABLE_RANGE > power.max()).sum()) >= _SYLLABLE_WINDOWS
