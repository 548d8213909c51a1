"""Deciding which transcripts plainly do not fit their audio, and which are in doubt."""

import math
from collections.abc import Container, Sequence
from statistics import median
from typing import NamedTuple

MISFIT = "left out: the transcript does not fit the audio; --keep-misfits True keeps it"
POOR_FIT = "in doubt: the transcript fits the audio poorly"
_MIN_LIMIT = 7.5  # nats a frame
_LIMIT_IN_DEVIATIONS = 5  # for a corpus that varies more, as one of many speakers may
_DOUBT_FROM = 2 / 3  # of the limit


class Suspect(NamedTuple):
    """A line of suspects.tsv."""

    misfit: float
    id: str
    note: str
    text: str
    audio: str
    start: float
    end: float


def judged(suspects: Sequence[Suspect], may_go: Container[str]) -> list[Suspect]:
    """Returns the suspects, worst first, with their misfits counted from the median and a note on the outliers.

    Only the ids in `may_go` are marked as MISFIT. Other outliers are in doubt.
    """
    scores = [each.misfit for each in suspects if math.isfinite(each.misfit)] or [0.0]
    usual = median(scores)
    limit = max(_MIN_LIMIT, _LIMIT_IN_DEVIATIONS * median(abs(score - usual) for score in scores))

    def verdict(suspect: Suspect) -> Suspect:
        misfit = round(suspect.misfit - usual, 2)
        note = MISFIT if misfit > limit and suspect.id in may_go else POOR_FIT if misfit > _DOUBT_FROM * limit else ""
        return suspect._replace(misfit=misfit, note=suspect.note or note)

    return sorted(map(verdict, suspects), key=lambda suspect: -suspect.misfit)
