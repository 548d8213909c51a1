"""Cutting a sentence that has been read into the pieces of a stream. Its words stay as they were read."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from tts_core.text.markup.spans import Part
from tts_core.text.reader import Reader
from tts_core.text.splitting.chunking import chunk_text
from tts_core.text.words import UNSPACED, is_spoken, word_ranges

FIRST_PIECE_LETTERS = (15, 60)
"""A shorter first piece would end before the second is ready, and a longer one keeps the listener waiting."""
MAX_PIECE_BYTES = 600
_CLAUSE_MARKS = tuple(",;:—–،，；：、")
_WORD_GAP_S = 0.05


def with_short_start(part: Part, reader: Reader) -> list[Part]:
    """Cuts a long first sentence after its first clause, or else where a phrase is likely to end."""
    text, (fewest, most) = part.written, FIRST_PIECE_LETTERS
    if _length(text.strip()) <= most + fewest:
        return [part]
    word_cuts: dict[int, int] = {}
    for (start, end), (following, following_end) in pairwise(word_ranges(text[: most + fewest])):
        if not fewest <= _length(text[:end]) <= most or text[following].isdigit():
            continue
        if text[:following].rstrip().endswith(_CLAUSE_MARKS) and (pieces := _cut(part, following, reader)):
            return pieces
        # Names and numbers are left whole. Phrases tend to end in a long word, and to start with a short one.
        word, next_word = text[start:end], text[following:following_end]
        if word[-1].isalpha() and not (next_word[0].isupper() or UNSPACED.search(word + next_word)):
            word_cuts[following] = 2 * len(next_word) - len(word)
    cuts = (_cut(part, place, reader, _WORD_GAP_S) for place in sorted(word_cuts, key=word_cuts.__getitem__))
    return next(filter(None, cuts), [part])


def within_limit(part: Part, reader: Reader) -> Iterator[Part]:
    text, end = part.written, 0
    for chunk, following in pairwise(chunk_text(text, MAX_PIECE_BYTES)):
        end = text.index(following, text.index(chunk, end) + len(chunk))
        *done, part = _cut(part, end - (len(text) - len(part.written)), reader) or [part]
        yield from done
    yield part


def _cut(part: Part, place: int, reader: Reader, pause_s: float | None = None) -> list[Part]:
    """Returns the two sides of a place, or nothing if it lies inside what is read as one, such as a date."""
    head, tail = part.cut(place, pause_s)
    alone, _ = reader.alphabet.respelled(reader.spelled(head))
    before, after = part.spoken[: len(alone)], part.spoken[len(alone) :]
    is_between = before.casefold() == alone.casefold() and after.startswith(" ") == head.written.endswith(" ")
    if not (is_between and all(map(is_spoken, (before, after, tail.text)))):
        return []
    return [replace(head, spoken=before), replace(tail, spoken=after.lstrip())]


def _length(text: str) -> int:
    """A Chinese or Japanese character takes about as long to say as three letters."""
    return len(text) + 2 * len(UNSPACED.findall(text))
