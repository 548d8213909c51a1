"""Deciding which transcripts plainly do not fit their audio, and which are in doubt."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tts_core.base.tsv import write_tsv

MISFIT = "left out: the transcript does not fit the audio; --keep-misfits True keeps it"
KEPT_MISFIT = "in doubt: the transcript does not fit the audio"
POOR_FIT = "in doubt: the transcript fits the audio poorly"


class Suspect(NamedTuple):
    misfit: float
    id: str
    note: str
    text: str
    audio: str
    start: float
    end: float


def write_suspects(path: Path, ranked: Sequence[Suspect]) -> None:
    write_tsv(path, Suspect._fields, ranked)
