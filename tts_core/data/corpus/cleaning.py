"""Telling the clips that would harm a voice: those with no speech, and those that are clipped."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from tts_core.data.corpus.levels import Levels
from tts_core.data.corpus.rows import Fault

log = logging.getLogger(__name__)

_QUIET_DBFS = -45
_BELOW_CORPUS_DB = 25
_STEADY_DB = 6  # syllables rise further than this above their pauses, even in noise
_MAX_CLIPPED = 0.01

# Round brackets also enclose spoken asides. Those are longer than a note, or are punctuated as a sentence.
_NOTE = re.compile(
    r"\[[^][]*\]|<[^<>]*>|\{[^{}]*\}|【[^【】]*】|［[^［］]*］|\*+[^*]+\*+"
    r"|[(（](?:[^()（）\s,;.!?，；。！？]{1,20} ?){1,6}+[)）](?![,;.!?，；。！？])"
)
_NOTHING_TO_SAY = re.compile(r"[\s.,…!?。♪♫—–-]*")


def non_speech_faults(texts: Sequence[str], levels: Sequence[Levels]) -> list[Fault | None]:
    """Returns a fault for each clip without speech. Its sound is judged against the rest of the corpus."""
    if not levels:
        return []
    usual_dbfs = np.percentile([each.level_dbfs for each in levels], 90, method="higher")
    most_vary = 2 * sum(each.spread_db >= 3 * _STEADY_DB for each in levels) > len(levels)

    def reason(text: str, clip: Levels) -> str | None:
        if clip.level_dbfs < min(_QUIET_DBFS, usual_dbfs - _BELOW_CORPUS_DB):
            return f"the audio is nearly silent, at {clip.level_dbfs} dBFS"
        if _NOTHING_TO_SAY.fullmatch(_NOTE.sub("", text)):
            return "the transcript has no words outside brackets"
        if clip.spread_db < _STEADY_DB and most_vary:
            return "the audio is a steady noise or tone"
        return None

    reasons = map(reason, texts, levels)
    return [Fault("not speech", f"{each}; --keep-non-speech True keeps it") if each else None for each in reasons]


def clipping_faults(levels: Sequence[Levels]) -> list[Fault | None]:
    """Returns a fault for each badly clipped clip, unless most are: the corpus then simply sounds so."""
    # A steady tone has flat peaks of its own in a coarse format, such as mu-law.
    shares = [max(each.at_full_scale, each.flat_topped * (each.spread_db >= _STEADY_DB)) for each in levels]
    faults = [
        Fault("clipped", f"{share:.1%} of its samples are; --keep-clipped True keeps it")
        if share > _MAX_CLIPPED
        else None
        for share in shares
    ]
    if 2 * (count := sum(map(bool, faults))) > len(faults):
        log.warning("%d of %d clips are badly clipped. As they are most of the corpus, they stay", count, len(faults))
        return [None] * len(faults)
    return faults
