"""Changing a waveform's sample rate."""

import math

import soxr
import torch
import torchaudio
from torch import Tensor

_MAX_FILTER_SIZE = 1_000_000  # the usual rates need at most a third of this, and 44,101 Hz would need gigabytes


def resample(audio: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """Returns mono `audio` [samples] at another rate, without aliasing."""
    if from_rate == to_rate:
        return audio
    return torch.from_numpy(soxr.resample(audio.detach().float().cpu().numpy(), from_rate, to_rate)).to(audio)


def resample_as_trained(audio: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """Uses torchaudio's short filter, which aliases on the way down. It is for models that know only that one."""
    is_small = from_rate * to_rate <= _MAX_FILTER_SIZE * math.gcd(from_rate, to_rate) ** 2
    return (torchaudio.functional.resample if is_small else resample)(audio, from_rate, to_rate)


def resample_input(audio: Tensor, from_rate: int, to_rate: int) -> Tensor:
    """Brings a recording to a model's rate, without aliasing.

    On the way up, the short filter leaves faint images in the empty band, and models have learned those. With soxr, the
    top 13 of the 100 log-mels of a 16 kHz prompt would lie 5 to 9 nats below all that such a model has seen.
    """
    return (resample_as_trained if to_rate > from_rate else resample)(audio, from_rate, to_rate)
