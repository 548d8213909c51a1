"""Telling the rows that hold no speech, by their transcript or by their level."""

import re
from collections.abc import Sequence

import numpy as np

from tts_core.data.corpus.rows import Fault

CAUSE = "not speech"
_CURE = "--keep-non-speech True keeps it"
_QUIET_DBFS = -45
_BELOW_CORPUS_DB = 25

# Round brackets also enclose spoken asides. Those are longer than a note, or are punctuated as a sentence.
_NOTE = re.compile(
    r"\[[^][]*\]|<[^<>]*>|\{[^{}]*\}|【[^【】]*】|［[^［］]*］|\*+[^*]+\*+"
    r"|[(（](?:[^()（）\s,;.!?，；。！？]{1,20} ?){1,6}+[)）](?![,;.!?，；。！？])"
)
_NOTHING_TO_SAY = re.compile(r"[\s.,…!?。♪♫—–-]*")


def transcript_fault(text: str) -> Fault | None:
    """Returns a fault if the transcript only describes a sound, as "[door slams]" does."""
    if _NOTHING_TO_SAY.fullmatch(_NOTE.sub("", text)):
        return Fault(CAUSE, f"the transcript has no words outside brackets; {_CURE}")
    return None


def level_faults(levels_dbfs: Sequence[int]) -> list[Fault | None]:
    """Returns a fault for each clip that is quiet, and much quieter than the rest of the corpus."""
    if not levels_dbfs:
        return []
    limit = min(_QUIET_DBFS, np.percentile(levels_dbfs, 90, method="higher") - _BELOW_CORPUS_DB)
    return [
        Fault(CAUSE, f"the audio is nearly silent, at {level} dBFS at most; {_CURE}") if level < limit else None
        for level in levels_dbfs
    ]
