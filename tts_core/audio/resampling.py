"""Changing a waveform's sample rate."""

import math

import soxr
import torch
import torchaudio
from torch import Tensor

_MAX_FILTER_SIZE = 1_000_000  # the usual rates need at most a third of this


def resample(audio: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """Returns mono `audio` [samples] at another rate.

    Usual rates go through torchaudio's filter, as in Lhotse and F5-TTS. Its size is the product of the two rates in
    lowest terms, which is gigabytes for a rate such as 44,101 Hz, so those go through soxr.
    """
    if from_rate * to_rate <= _MAX_FILTER_SIZE * math.gcd(from_rate, to_rate) ** 2:
        return torchaudio.functional.resample(audio, from_rate, to_rate)
    return torch.from_numpy(soxr.resample(audio.detach().float().cpu().numpy(), from_rate, to_rate)).to(audio)
