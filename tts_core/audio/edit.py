"""Levelling, trimming and joining mono waveforms [samples]."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor


def rms(audio: Tensor) -> float:
    return float(audio.square().mean().sqrt())


def trim_silence(audio: Tensor, sample_rate: int, below_peak_db: float = 40, margin_s: float = 0.1) -> Tensor:
    """Trims leading and trailing silence, keeping a margin of `margin_s`.

    A 10 ms window counts as silent if it is more than `below_peak_db` below the loudest one.
    """
    window = sample_rate // 100
    power = F.avg_pool1d(audio.square()[None], window, ceil_mode=True)[0]
    loud = (power >= power.max() * 10 ** (-below_peak_db / 10)).nonzero()
    margin = round(margin_s * sample_rate)
    return audio[max(0, int(loud[0]) * window - margin) : (int(loud[-1]) + 1) * window + margin]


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
