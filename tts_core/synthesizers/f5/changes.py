"""Which tokens of a transcript must be spoken anew to turn it into another."""

import unicodedata
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import kaldialign

from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Tokenized

_SPOKEN_MARKS = "#%&*@"


class Change(NamedTuple):
    old: slice
    """The tokens of the old text that go."""
    new: slice
    """The tokens of the new text that take their place."""
    old_words: slice
    new_words: slice


def find_changes(old: Tokenized, new: Tokenized, of_bytes: bool = False) -> list[Change]:
    """Returns the changes in order. Both texts start and end with a space, which no change touches.

    Words are compared by their tokens, without letter case or the punctuation around them. The pause on either side of
    a change stays if its punctuation does, since it holds the speaker's own timing and breath.
    """
    old_spans, new_spans = sounding_spans(old, of_bytes), sounding_spans(new, of_bytes)
    old_keys, new_keys = (
        ["".join(text.tokens[span]).casefold() for span in spans]
        for text, spans in ((old, old_spans), (new, new_spans))
    )
    old_gaps, new_gaps = _gaps(old, old_spans), _gaps(new, new_spans)
    changes = []
    for i, i_end, j, j_end in _differences(old_keys, new_keys):
        at_start, at_end = i == 0, i_end == len(old_keys)
        keep_left = at_start or old.tokens[old_gaps[i]] == new.tokens[new_gaps[j]]
        keep_right = at_end or old.tokens[old_gaps[i_end]] == new.tokens[new_gaps[j_end]]
        if (i == i_end or j == j_end) and keep_left and keep_right:  # one of the texts has a single gap here
            keep_left, keep_right = not at_end, at_end
        old_part, new_part = (
            slice(left.stop if keep_left else left.start, right.start if keep_right else right.stop)
            for left, right in ((old_gaps[i], old_gaps[i_end]), (new_gaps[j], new_gaps[j_end]))
        )
        changes.append(Change(old_part, new_part, slice(i, i_end), slice(j, j_end)))
    return changes


def sounding_spans(text: Tokenized, of_bytes: bool = False) -> list[slice]:
    """Returns each word's tokens without the punctuation around it. With `of_bytes`, tokens are UTF-8 bytes."""

    def sounds(token: str) -> bool:
        return (of_bytes and not token.isascii()) or not all(map(_is_silent, token))

    spans = []
    for word in text.words:
        sounding = [index for index in range(word.start, word.end) if sounds(text.tokens[index])]
        spans.append(slice(sounding[0], sounding[-1] + 1) if sounding else slice(word.start, word.end))
    return spans


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Yields the start and end of each differing run in both lists.

    difflib would shift a whole passage to match a repeated phrase. sclite's costs find the smallest change, and keep a
    word rather than replace it and its neighbour.
    """
    i = j = 0
    for same, run in groupby(kaldialign.align(old, new, "", sclite_mode=True), key=lambda pair: pair[0] == pair[1]):
        num_old, num_new = (sum(map(bool, words)) for words in zip(*run, strict=True))
        if not same:
            yield i, i + num_old, j, j + num_new
        i, j = i + num_old, j + num_new


def _is_silent(char: str) -> bool:
    return char == SPACE or (unicodedata.category(char).startswith("P") and char not in _SPOKEN_MARKS)


def _gaps(text: Tokenized, spans: list[slice]) -> list[slice]:
    """Returns the spaces and punctuation before each word, and after the last."""
    return list(map(slice, [0, *(span.stop for span in spans)], [*(span.start for span in spans), len(text.tokens)]))
