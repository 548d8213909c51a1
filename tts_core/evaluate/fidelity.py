"""How close a resynthesis is to its original: PESQ, STOI and mel distance."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.audio.resampling import resample
from tts_core.base.errors import require

_RATE = 16000  # the sample rate of wide-band PESQ
_MAX_PIECE_S = 15  # PESQ's C code has room for 50 bursts of speech, and overruns its arrays beyond that
_MIN_S = 0.25
_WORST_PESQ = 1.0


class Fidelity(NamedTuple):
    """Signal-level scores of a resynthesis.

    A score is None only if the original has too little speech to compute it, so a bad resynthesis is never left out of
    the mean.
    """

    pesq: float | None
    stoi: float | None
    mel_distance: float | None


def fidelity(original: Tensor, copy: Tensor, sample_rate: int) -> Fidelity:
    """Scores `copy` against `original`, two time-aligned waveforms [samples].

    The copy is trimmed or zero-padded to the original's length.
    """
    copy = F.pad(copy, (0, len(original) - len(copy)))
    count = math.ceil(len(original) / (_MAX_PIECE_S * sample_rate))
    pieces = zip(original.tensor_split(count), copy.tensor_split(count), strict=True)
    return mean_fidelity([_piece_fidelity(*pair, sample_rate) for pair in pieces])


def mean_fidelity(scores: Sequence[Fidelity]) -> Fidelity:
    return Fidelity(*map(_mean, zip(*scores, strict=True)))


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _piece_fidelity(original: Tensor, copy: Tensor, sample_rate: int) -> Fidelity:
    mel = replace(MELS["vocos"], sample_rate=sample_rate)
    distance = float(F.l1_loss(log_mel(copy, mel), log_mel(original, mel)))
    if len(original) < _MIN_S * sample_rate or not original.any():
        return Fidelity(None, None, distance)
    original, copy = (resample(each, sample_rate, _RATE) for each in (original, copy))
    return Fidelity(_pesq(original, copy), _stoi(original, copy), distance)


def _pesq(original: Tensor, copy: Tensor) -> float | None:
    pesq = require("pesq", "fidelity")

    def against(other: Tensor) -> float | None:
        try:
            return pesq.pesq(_RATE, original.numpy(), other.numpy(), "wb")
        except (pesq.PesqError, ValueError):  # PESQ found no speech; a silent copy raises the ValueError
            return None

    if (score := against(copy)) is not None:
        return score
    return None if against(original) is None else _WORST_PESQ


def _stoi(original: Tensor, copy: Tensor) -> float | None:
    stoi = require("pystoi", "fidelity").stoi
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Not enough STFT frames")  # pystoi would warn and return 1e-5
        try:
            return float(stoi(original.numpy(), copy.numpy(), _RATE))
        except RuntimeWarning:
            return None
