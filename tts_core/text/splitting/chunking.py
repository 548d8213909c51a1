"""Splitting long text into chunks of similar length, at places where a speaker would pause."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from tts_core.text.splitting.cut_points import Pause, cut_points

# A cut may lie this fraction of a chunk further from the even split for each stronger kind of pause.
_PAUSE_BONUS = 0.25


class _Cut(NamedTuple):
    """A possible split: one chunk stops at `end` and the next begins at `start`, in bytes. Only spaces lie between."""

    end: int
    start: int
    pause: Pause


def chunk_text(normalized_text: str, max_bytes: int, language: str = "en") -> list[str]:
    """Packs whole sentences into as few chunks as possible, of similar length and at most `max_bytes` of UTF-8.

    A longer sentence is cut at clauses, a longer clause at words, and a longer word between syllables. Every chunk has
    a letter or digit, so one is over the limit only if a single syllable with the punctuation around it is.
    """
    text = normalized_text.strip()
    data = text.encode()
    if len(data) <= max_bytes:
        return [text] if text else []
    possible = [_Cut(0, 0, Pause.SENTENCE), *_possible_cuts(text, language), _Cut(len(data), len(data), Pause.SENTENCE)]
    cuts = _even_cuts([possible[0], *_needed_cuts(possible, max_bytes), possible[-1]], max_bytes)
    return [data[left.start : right.end].decode() for left, right in pairwise(cuts)]


def _possible_cuts(text: str, language: str) -> Iterator[_Cut]:
    offsets = [0, *accumulate(len(char.encode()) for char in text)]
    for place, pause in cut_points(text, language):
        yield _Cut(offsets[place - (text[place - 1] == " ")], offsets[place + (text[place] == " ")], pause)


def _needed_cuts(cuts: list[_Cut], max_bytes: int) -> Iterator[_Cut]:
    """Yields the inner cuts at the strongest kind of pause, and weaker ones inside parts that are still too long."""
    if len(cuts) == 2 or cuts[-1].end - cuts[0].start <= max_bytes:
        return
    strongest = min(cut.pause for cut in cuts[1:-1])
    inner = [index for index in range(1, len(cuts) - 1) if cuts[index].pause == strongest]
    for left, right in pairwise([0, *inner, len(cuts) - 1]):
        if left:
            yield cuts[left]
        yield from _needed_cuts(cuts[left : right + 1], max_bytes)


def _even_cuts(cuts: list[_Cut], max_bytes: int) -> list[_Cut]:
    """Returns the first cut, the last, and as few others as `max_bytes` allows, spread evenly."""
    starts, ends = [cut.start for cut in cuts], [cut.end for cut in cuts]
    # earliest[n] is the first cut from which n full chunks reach the end.
    earliest = [len(cuts) - 1]
    while earliest[-1] > 0:
        earliest.append(min(bisect_left(starts, ends[earliest[-1]] - max_bytes), earliest[-1] - 1))

    chosen = [0]
    for num_left in range(len(earliest) - 1, 0, -1):
        start = starts[chosen[-1]]
        even_bytes = (ends[-1] - start) / num_left
        first = max(earliest[num_left - 1], chosen[-1] + 1)
        last = max(bisect_right(ends, start + max_bytes) - 1, first)
        costs = {
            index: abs((ends[index] - start) / even_bytes - 1) + _PAUSE_BONUS * cuts[index].pause
            for index in range(first, last + 1)
        }
        chosen.append(min(costs, key=costs.__getitem__))
    return [cuts[index] for index in chosen]
