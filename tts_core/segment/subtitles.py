"""Reading subtitles, and moving their times to the pauses."""

import html
import re
from bisect import bisect_left, bisect_right
from collections import Counter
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

_NOT_SPOKEN = re.compile(
    r"(?m)<\d[\d:.]*>|\[[^][]*\]|[♪♫]|^ *>>|^ *\([^()]*\) *$"  # word times, sounds, a new speaker
    # Round brackets may also hold a spoken aside, which has several words and lies inside its sentence.
    r"| ?\([^\W\d]+\)|(?:^|(?<=[.!?:-] ))\([^().,!?]*\)(?![.,!?])| ?\([^().,!?]*\)(?= *$|:)"
)
_LABEL = re.compile(r"(?:- ?)?([^:：!?]{1,40})(?::(?: |$)|：)")
_MAX_SHIFT_S = 3.0
_SHIFT_STEP_S = 0.05
_SOUGHT_SHIFT_S = 60.0
_SLACK_S = 0.25
_MIN_JUDGED, _JUDGED_AT_ONCE = 8, 20  # cues
_MAX_MISTIMED_SHARE = 0.25
# How far a time may move. Inside a clause, the nearest pause is likely to be between other words.
_REACH_S = {Break.SENTENCE: 0.7, Break.CLAUSE: 0.3, Break.WORD: 0.1}


class Cue(NamedTuple):
    span: Span
    text: str
    line: int = 1


class MistimedSubtitles(UserError):
    pass


def read_subtitles(path: Path, encoding: str) -> list[Cue]:
    """Returns the cues that have words, in the order of time, without markup, speakers and notes on sounds."""
    text = read_joined_text(path, "utf-8-sig" if path.suffix.lower() == ".vtt" else encoding)  # as WebVTT demands
    numbers = [number for number, line in enumerate(text.split("\n"), 1) if re.search(r"\d\s*-->\s*\d", line)]
    # pysubs2 would take a WebVTT comment, or the name of the next cue, for the text of the one before.
    blocks = (re.search(r"(?ms)^[^\n]*-->.*", block) for block in re.split(r"\n\n+", text))
    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    if kind == "vtt":
        text = "\n\n".join(block[0] for block in blocks if block)
    events = pysubs2.SSAFile.from_string(text, kind)
    if len(events) != len(numbers) or not events:
        found = f"could read the times of {len(events)} of its {len(numbers)} cues" if numbers else "found no cues"
        raise UserError(
            f"{path}: {found}. "
            f"Write times as {'00:01:02.500 --> 00:01:04.000'.replace('.', ',' if kind == 'srt' else '.')}"
        )
    cues: list[Cue] = []
    shown: list[str] = []
    shown_until = 0
    texts = _without_speakers([_lines(event.plaintext) for event in events])
    for event, number, lines in sorted(zip(events, numbers, texts, strict=True), key=lambda each: each[0]):
        # Rolling captions show each line again above the next.
        rolls = lines[:1] == shown[-1:] and event.start <= shown_until and max(len(lines), len(shown)) > 1
        rolls = rolls or event.duration < 50
        if fresh := lines[1:] if rolls else lines:
            cues.append(Cue(Span(event.start / 1000, event.end / 1000), " ".join(fresh), number))
        shown, shown_until = lines, event.end
    return cues


def _lines(text: str) -> list[str]:
    lines = _NOT_SPOKEN.sub("", html.unescape(text)).split("\n")
    return [" ".join(line.split()) for line in lines if is_spoken(line)]


def _without_speakers(cues: list[list[str]]) -> list[list[str]]:
    """What precedes a colon is a speaker if it is in capitals, or a frequent name, or on nearly every cue."""
    firsts = [_LABEL.match(lines[0]) for lines in cues if lines]
    all_have_one = sum(map(bool, firsts)) >= max(2, 0.8 * len(firsts))
    counts = Counter(label[1] for lines in cues for label in map(_LABEL.match, lines) if label)
    names = {name for name, count in counts.items() if count >= 3 and (name.istitle() or name.isupper())}
    has_names = sum(counts[name] for name in names) >= 0.05 * len(cues)  # in a long talk, a spoken "Look:" recurs too

    def spoken(index: int, line: str) -> str:
        if not (label := _LABEL.match(line)):
            return line
        name, rest = label[1], line[label.end() :].strip()
        is_name = (name.isupper() and not rest.isupper()) or (has_names and name in names)
        return rest if is_name or (all_have_one and index == 0) else line

    return [list(filter(is_spoken, (spoken(*each) for each in enumerate(lines)))) for lines in cues]


def move_to_pauses(spans: Sequence[Span], words: Sequence[range], speech: Speech, text: Transcript) -> list[Passage]:
    """Returns the phrases that each cue covers. Cues with no pause between them make one passage.

    A stretch of cues that do not fit the pauses is left out. Raises MistimedSubtitles if many do not.
    """
    if not speech.phrases:
        return []
    pauses = _Pauses(speech)
    shift_s = pauses.best_shift([span.start_s for span in spans])
    mistimed = _mistimed(spans, [text.breaks[own.start] for own in words], pauses, shift_s)
    passages: list[Passage] = []
    opening: tuple[int, int] | None = None  # the first phrase and word of the passage under way
    for index, (span, own) in enumerate(zip(spans, words, strict=True)):
        if index in mistimed:
            opening = None
            continue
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


def _mistimed(spans: Sequence[Span], breaks: Sequence[Break], pauses: "_Pauses", shift_s: float) -> set[int]:
    """Returns the cues in stretches that fit the pauses more like a random offset than like their best one.

    Only the cues that open a sentence are evidence, since the others need not follow a pause.
    """
    judged = [index for index, kind in enumerate(breaks) if kind == Break.SENTENCE]
    if len(judged) < _MIN_JUDGED:
        return set()
    shifts_s = np.arange(-_SOUGHT_SHIFT_S, _SOUGHT_SHIFT_S, _SHIFT_STEP_S)
    stretches = np.array_split(judged, max(1, len(judged) // _JUDGED_AT_ONCE))
    mistimed: list[int] = []
    for stretch, end in zip(stretches, [*(each[0] for each in stretches[1:]), len(spans)], strict=True):
        fits = pauses.fits([spans[index].start_s for index in stretch], shifts_s)
        if fits[np.abs(shifts_s - shift_s) <= _SLACK_S].max() < (fits.mean() + fits.max()) / 2:
            mistimed += range(stretch[0], end)
    if len(mistimed) > _MAX_MISTIMED_SHARE * len(spans):
        raise MistimedSubtitles(
            f"{len(mistimed)} of {len(spans)} cues do not fit the pauses, from {spans[mistimed[0]].start_s:.0f} s on: "
            "correct their offset or drift in a subtitle editor, or save their words as a .txt"
        )
    return set(mistimed)


class _Pauses:
    """Pause n is the one before phrase n."""

    def __init__(self, speech: Speech) -> None:
        self._starts = [-np.inf, *(phrase.end_s for phrase in speech.phrases)]
        self._ends = [*(phrase.start_s for phrase in speech.phrases), np.inf]
        self._onsets = np.array(self._ends[:-1])
        self._weights = np.minimum(self._onsets - self._starts[:-1], 1)

    def nearest(self, time_s: float, reach_s: float) -> int | None:
        """Returns the pause within reach that is best by its length and its distance."""

        def merit(index: int) -> float:
            start_s, end_s = self._starts[index], self._ends[index]
            return min(end_s - start_s, 1) - max(start_s - time_s, time_s - end_s, 0)

        near = range(bisect_left(self._ends, time_s - reach_s), bisect_right(self._starts, time_s + reach_s))
        return max(near, key=merit, default=None)

    def fits(self, starts_s: Sequence[float], shifts_s: Sequence[float] | np.ndarray) -> np.ndarray:
        """Returns, for each offset, how near it brings the cues' starts to the ends of long pauses."""
        times = np.add.outer(shifts_s, starts_s)[..., None]
        near = (np.searchsorted(self._onsets, times) - [0, 1]).clip(0, len(self._onsets) - 1)
        return (self._weights[near] * (1 - np.abs(self._onsets[near] - times) / 0.5).clip(0)).max(axis=2).sum(axis=1)

    def best_shift(self, starts_s: Sequence[float]) -> float:
        """Returns the offset that fits best, if 0 is clearly worse."""

        def fit(shift_s: float) -> float:
            return self.fits(starts_s, [shift_s])[0]

        best = max(np.arange(-_MAX_SHIFT_S, _MAX_SHIFT_S, _SHIFT_STEP_S).tolist(), key=fit)
        return best if fit(best) > 1.2 * fit(0) + 1 else 0.0
