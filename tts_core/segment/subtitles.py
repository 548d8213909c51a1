"""Reading subtitles, and moving their times to the pauses."""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysubs2

from tts_core.base.encoding import read_joined_text
from tts_core.base.errors import UserError
from tts_core.segment.speech import Span, Speech
from tts_core.segment.transcript import Break, Passage, Transcript
from tts_core.text.words import is_spoken

_NOT_SPOKEN = re.compile(r"<\d[\d:.]*>|\[[^][]*\]|^\s*\([^()]*\)\s*$|[♪♫]|^\s*>>")  # word times, sounds, a new speaker
_MAX_SHIFT_S = 3.0
_SHIFT_STEP_S = 0.05
# How far a time may move. Inside a clause, the nearest pause is likely to be between other words.
_REACH_S = {Break.SENTENCE: 0.7, Break.CLAUSE: 0.3, Break.WORD: 0.1}


class Cue(NamedTuple):
    span: Span
    text: str


def read_subtitles(path: Path, encoding: str) -> list[Cue]:
    """Returns the cues that have words, in the order of time, without markup and notes on sounds."""
    text = read_joined_text(path, encoding)
    # pysubs2 would take a WebVTT comment, or the name of the next cue, for the text of the one before.
    blocks = (re.search(r"(?ms)^[^\n]*-->.*", block) for block in re.split(r"\n\n+", text))
    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    if kind == "vtt":
        text = "\n\n".join(block[0] for block in blocks if block)
    events = sorted(pysubs2.SSAFile.from_string(text, kind))
    if len(events) != (count := len(re.findall(r"(?m)^.*\d\s*-->\s*\d", text))) or not events:
        raise UserError(
            f"{path}: could read the times of {len(events)} of its {count} cues. "
            f"Write them as {'00:01:02.500 --> 00:01:04.000'.replace('.', ',' if kind == 'srt' else '.')}"
        )
    cues: list[Cue] = []
    shown: list[str] = []
    shown_until = 0
    for event in events:
        lines = [html.unescape(_NOT_SPOKEN.sub("", line)).strip() for line in event.plaintext.split("\n")]
        lines = list(filter(is_spoken, lines))
        # Rolling captions show each line again above the next.
        rolls = lines[:1] == shown[-1:] and event.start <= shown_until and max(len(lines), len(shown)) > 1
        rolls = rolls or event.duration < 50
        if fresh := lines[1:] if rolls else lines:
            cues.append(Cue(Span(event.start / 1000, event.end / 1000), " ".join(fresh)))
        shown, shown_until = lines, event.end
    return cues


def move_to_pauses(spans: Sequence[Span], words: Sequence[range], speech: Speech, text: Transcript) -> list[Passage]:
    """Returns the phrases that each cue covers. Cues with no pause between them make one passage."""
    if not speech.phrases:
        return []
    pauses = _Pauses(speech)
    shift_s = pauses.best_shift([span.start_s for span in spans])
    passages: list[Passage] = []
    opening: tuple[int, int] | None = None  # the first phrase and word of the passage under way
    for index, (span, own) in enumerate(zip(spans, words, strict=True)):
        start = pauses.nearest(span.start_s + shift_s, _REACH_S[text.breaks[own.start]])
        if opening is None and start is not None:
            opening = max(start, passages[-1].phrases.stop if passages else 0), own.start
        next_s = spans[index + 1].start_s if index + 1 < len(spans) else np.inf
        reach_s = _REACH_S[text.breaks[own.stop]]
        # A cue often stays on the screen after its words, so the start of one that follows closely is the better time.
        end = pauses.nearest((next_s if next_s - span.end_s < reach_s else span.end_s) + shift_s, reach_s)
        if opening and end is not None and end > opening[0]:
            passages.append(Passage(range(opening[0], end), range(opening[1], own.stop)))
            opening = None
        elif next_s - span.end_s > _REACH_S[Break.SENTENCE]:
            opening = None  # the speech goes on without subtitles
    return passages


class _Pauses:
    """Pause n is the one before phrase n."""

    def __init__(self, speech: Speech) -> None:
        self._starts = [-np.inf, *(phrase.end_s for phrase in speech.phrases)]
        self._ends = [*(phrase.start_s for phrase in speech.phrases), np.inf]

    def nearest(self, time_s: float, reach_s: float) -> int | None:
        """Returns the pause within reach that is best by its length and its distance."""

        def merit(index: int) -> float:
            start_s, end_s = self._starts[index], self._ends[index]
            return min(end_s - start_s, 1) - max(start_s - time_s, time_s - end_s, 0)

        near = range(bisect_left(self._ends, time_s - reach_s), bisect_right(self._starts, time_s + reach_s))
        return max(near, key=merit, default=None)

    def best_shift(self, starts_s: Sequence[float]) -> float:
        """Returns the offset that brings the cues' starts nearest to the ends of pauses, if 0 is clearly worse."""
        onsets = np.array(self._ends[:-1])
        weights = np.minimum(onsets - self._starts[:-1], 1)

        def fit(shift_s: float) -> float:
            times = np.add(starts_s, shift_s)
            near = (np.searchsorted(onsets, times)[:, None] - [0, 1]).clip(0, len(onsets) - 1)
            return (weights[near] * (1 - np.abs(onsets[near] - times[:, None]) / 0.5).clip(0)).max(axis=1).sum()

        best = max(np.arange(-_MAX_SHIFT_S, _MAX_SHIFT_S, _SHIFT_STEP_S).tolist(), key=fit)
        return best if fit(best) > 1.2 * fit(0) + 1 else 0.0
