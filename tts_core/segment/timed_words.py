"""Dealing out the words of captions that time each word, as YouTube's do, to the phrases of a recording."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tts_core.segment.cue_files import Cue
from tts_core.segment.cue_times import Pauses, find_mistimed
from tts_core.segment.hearing import is_plausible
from tts_core.segment.speech import Span, Speech
from tts_core.segment.transcript import Break, Passage, Transcript, words_of

_ERROR_S = 0.1  # of a word's time
_MAX_LATE_S = 0.4  # the first word of a phrase may follow a breath
_MIN_PAUSE_S = 0.2  # without punctuation, a shorter one may lie inside a word
_SENTENCE_PAUSE_S = 0.5
_SLOW_LETTER_S, _FAST_LETTER_S = 0.08, 0.03
_MAX_WORDS_PER_SENTENCE = 60


def cut_between_words(cues: Sequence[Cue], words: Sequence[range], speech: Speech, text: Transcript) -> list[Passage]:
    """Returns the passages between the pauses that clearly lie between two words.

    If `text` has hardly any punctuation, the long pauses become the ends of its sentences.
    """
    if not speech.phrases:
        return []
    timed = _TimedWords(cues, words, speech, text)
    edges = [-math.inf, *(time_s for phrase in speech.phrases for time_s in phrase), math.inf]
    pauses = map(Span, edges[::2], edges[1::2])
    borders = [(index, timed.after(pause, index)) for index, pause in enumerate(pauses)]
    clear = [(index, part) for index, part in borders if part is not None]
    if text.breaks[1:-1].count(Break.SENTENCE) * _MAX_WORDS_PER_SENTENCE < len(text):
        for index, part in clear:
            if speech.pause_s(index) >= _SENTENCE_PAUSE_S:
                text.breaks[timed.firsts[part]] = Break.SENTENCE
    return [
        Passage(range(start, end), range(timed.firsts[first], timed.firsts[last]))
        for (start, first), (end, last) in pairwise(clear)
        if timed.fill(range(first, last), range(start, end))
    ]


class _TimedWords:
    """A part is a word with a time, and those that follow it without one. `firsts` ends with the number of words."""

    def __init__(self, cues: Sequence[Cue], words: Sequence[range], speech: Speech, text: Transcript) -> None:
        times_s: dict[int, float] = {}
        for cue, own in zip(cues, words, strict=True):
            ends = [end for _, end in words_of(cue.text)]
            inner = {own.start + bisect_right(ends, position): time_s for position, time_s in reversed(cue.onsets)}
            times_s |= {own.start: cue.span.start_s} | {word: time_s for word, time_s in inner.items() if word in own}
        self.firsts = [*sorted(times_s), len(text)]
        self._letters = [text.letters_of(range(*pair)) for pair in pairwise(self.firsts)]
        self._speech, self._breaks = speech, [text.breaks[word] for word in self.firsts]
        stated_s = np.maximum.accumulate([times_s[word] for word in self.firsts[:-1]])
        rests_s = np.diff(stated_s) - [_SLOW_LETTER_S * len(letters) for letters in self._letters[:-1]]
        openers = [0, *(np.flatnonzero(rests_s > _SENTENCE_PAUSE_S) + 1).tolist()]
        pauses = Pauses(speech)
        shift_s = pauses.best_shift(stated_s[openers].tolist())
        self._mistimed = find_mistimed(stated_s.tolist(), openers, pauses, shift_s)
        self._times_s = [*(stated_s + shift_s).tolist(), math.inf]

    def after(self, pause: Span, phrase: int) -> int | None:
        """Returns the first part after the pause that precedes `phrase`, unless that is in doubt."""
        times_s, phrases = self._times_s, self._speech.phrases
        if phrase == len(phrases):
            return bisect_left(times_s, pause.start_s + _SENTENCE_PAUSE_S)
        if phrase == 0:
            return bisect_left(times_s, pause.end_s - 2 * _SENTENCE_PAUSE_S)

        def covered_s(part: int) -> float:
            return min(times_s[part], pause.end_s) - max(times_s[part - 1] if part else -math.inf, pause.start_s)

        first = bisect_left(times_s, pause.start_s - _ERROR_S)
        parts = range(first, max(first + 1, bisect_right(times_s, pause.end_s + _ERROR_S)))
        part, *others = sorted(parts, key=lambda each: (self._breaks[each], covered_s(each)), reverse=True)
        is_marked = self._breaks[part] > max((self._breaks[each] for each in others), default=Break.WORD)
        if not is_marked and (
            pause.duration_s < _MIN_PAUSE_S or (others and covered_s(others[0]) > covered_s(part) / 1.5)
        ):
            return None
        if part and times_s[part - 1] + _FAST_LETTER_S * len(self._letters[part - 1]) > pause.end_s:
            return None  # the part before goes on after the pause
        if pause.end_s + _MAX_LATE_S < times_s[part] < phrases[phrase].end_s:
            return None  # the phrase begins with something else
        return part

    def fill(self, parts: range, phrases: range) -> bool:
        """Returns whether the phrases hold no speech but these parts. A short sound may have none."""
        spans = self._speech.phrases[phrases.start : phrases.stop]
        edges_s = [-math.inf, *self._times_s[parts.start : parts.stop], math.inf]
        for letters, (start_s, end_s) in zip(
            ["", *self._letters[parts.start : parts.stop]], pairwise(edges_s), strict=True
        ):
            spoken_s = sum(max(0, min(end_s, span.end_s) - max(start_s, span.start_s)) for span in spans)
            if spoken_s > _MAX_LATE_S + (_SENTENCE_PAUSE_S if letters else 0) and not is_plausible(letters, spoken_s):
                return False
        return parts.start <= parts.stop and self._mistimed.isdisjoint(parts)
