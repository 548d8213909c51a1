"""Levelling, trimming and joining mono waveforms [samples]."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tts_core.audio.activity import speech_range


def rms(audio: Tensor) -> float:
    return float(audio.square().mean().sqrt())


def trim_silence(audio: Tensor, sample_rate: int) -> Tensor:
    """Trims the silence, steady noise and clicks that come before and after the speech."""
    return audio[speech_range(audio, sample_rate)]


def cross_fade(pieces: Sequence[Tensor], overlap: int) -> tuple[Tensor, list[int]]:
    """Returns the pieces joined by linear cross-fades of up to `overlap` samples, and the start sample of each."""
    parts, starts, tail = [], [0], pieces[0]
    done = 0
    for piece in pieces[1:]:
        size = min(overlap, len(tail), len(piece))
        ramp = torch.linspace(0, 1, size)
        parts += [tail[: len(tail) - size], torch.lerp(tail[len(tail) - size :], piece[:size], ramp)]
        done += len(tail)
        starts.append(done - size)
        tail = piece[size:]
    return torch.cat([*parts, tail]), starts
