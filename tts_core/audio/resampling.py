"""Changing a waveform's sample rate."""

import math

import soxr
import torch
import torchaudio
from torch import Tensor

_MAX_FILTER_SIZE = 1_000_000  # the usual rates need at most a third of this


def has_small_filter(from_rate: int, to_rate: int) -> bool:
    """The filter of torchaudio and Lhotse grows with the two rates in lowest terms, to gigabytes for 44,101 Hz."""
    return from_rate * to_rate <= _MAX_FILTER_SIZE * math.gcd(from_rate, to_rate) ** 2


def resample(audio: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """Returns mono `audio` [samples] at another rate: by torchaudio, as in F5-TTS, or for odd rates by soxr."""
    if has_small_filter(from_rate, to_rate):
        return torchaudio.functional.resample(audio, from_rate, to_rate)
    return torch.from_numpy(soxr.resample(audio.detach().float().cpu().numpy(), from_rate, to_rate)).to(audio)
