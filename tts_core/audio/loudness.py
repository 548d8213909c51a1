"""Bringing a sentence's waveform [samples] to a common level, or to a loudness in LUFS."""

import math

import torch.nn.functional as F
import torchaudio
from torch import Tensor

SPEECH_RMS, SPEECH_PEAK = 0.1, 0.5
"""The level of the speech without its pauses, about -21 LUFS, and a peak that nearly every voice would pass."""
PEAK_CEILING = 0.72
"""A little under that of the lossy codecs, which would turn a whole sentence down for one peak."""

_WINDOW = 512
_PAUSE = 0.03  # of the mean power
_MAX_GAIN = 4.0  # in each of two rounds
_BLOCK_S = 0.4  # BS.1770 measures nothing shorter
_MEASURED_PEAK = 0.25  # torchaudio's filters clip at 1
_TOLERANCE_LU, _MAX_ROUNDS = 0.1, 6
_LIMITER_STEP, _LIMITER_REACH = 32, 7  # in samples and in steps: about 10 ms to each side


def levelled(audio: Tensor) -> Tensor:
    """Scales speech to `SPEECH_RMS`, and limits it to `SPEECH_PEAK`.

    Piper scales each sentence by its peak, so speakers match there only if their peaks do too. No branch depends on the
    values, so that this can be exported as a graph.
    """
    for _ in range(2):  # the second round makes up what the first one's limiting cost
        audio = _limited(_at_speech_rms(audio), SPEECH_PEAK)
    return audio


def _at_speech_rms(audio: Tensor) -> Tensor:
    power = F.avg_pool1d(F.pad(audio.square(), (0, _WINDOW))[None, None], _WINDOW)[0, 0]
    # The gate is soft, so that the level does not jump when a window crosses it.
    weights = (power / (_PAUSE * power.mean()).clamp(min=1e-12)).clamp(max=1)
    level = ((power * weights).sum() / weights.sum().clamp(min=1e-6)).sqrt()
    return audio * (SPEECH_RMS / level.clamp(min=SPEECH_RMS / _MAX_GAIN))


def loudness_of(audio: Tensor, sample_rate: int) -> float:
    """Returns the integrated loudness in LUFS, by ITU-R BS.1770. It is NaN for silence."""
    if not (peak := float(audio.abs().max())):
        return math.nan
    repeated = audio.repeat(math.ceil(_BLOCK_S * sample_rate / len(audio)))
    gain = _MEASURED_PEAK / peak
    return float(torchaudio.functional.loudness(gain * repeated[None], sample_rate)) - 20 * math.log10(gain)


def at_loudness(audio: Tensor, sample_rate: int, target_lufs: float) -> Tensor:
    """Scales speech to the loudness. Peaks over `PEAK_CEILING` are limited, and what that costs is made up."""
    for _ in range(_MAX_ROUNDS):
        if not abs(missing := target_lufs - loudness_of(audio, sample_rate)) > _TOLERANCE_LU:
            break
        audio = audio * 10 ** (missing / 20)
        if audio.abs().max() <= PEAK_CEILING:
            break
        audio = _limited(audio, PEAK_CEILING)
    return audio


def _limited(audio: Tensor, ceiling: float) -> Tensor:
    """Turns the gain down smoothly around each peak. It is held for longer than it is smoothed, so none gets by."""
    peaks = F.max_pool1d(F.pad(audio.abs(), (0, _LIMITER_STEP))[None, None], _LIMITER_STEP)
    held = F.max_pool1d(peaks, 2 * _LIMITER_REACH + 3, 1, _LIMITER_REACH + 1)
    gain = ceiling / held.clamp(min=ceiling)
    gain = F.avg_pool1d(gain, 2 * _LIMITER_REACH + 1, 1, _LIMITER_REACH, count_include_pad=False)
    return audio * F.interpolate(gain, scale_factor=_LIMITER_STEP, mode="linear")[0, 0, : audio.shape[0]]
