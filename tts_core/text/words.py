"""Where the words of a text are, among its characters and among its tokens."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from tts_core.text.vocabulary import SPACE

HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
KANA = "\u3041-\u3096\u30a1-\u30fa"
OPENERS = "([{«“‘（［｛〈《「『【〔¿¡"

UNSPACED = re.compile(f"[{HAN}{KANA}，。！？；：、]")


class Segment(NamedTuple):
    """A stretch of text, as short as its front end can make it, and the tokens that it became."""

    text: str
    tokens: list[str]


class WordSpan(NamedTuple):
    """A spoken word with its attached punctuation, which is `tokens[start:end]`."""

    text: str
    start: int
    end: int


class Tokenized(NamedTuple):
    tokens: list[str]
    words: list[WordSpan]


def is_spoken(text: str) -> bool:
    return any(char.isalnum() for char in text)


def word_ranges(text: str) -> Iterator[tuple[int, int]]:
    """Yields each word's character range. Each Chinese or Japanese character is a word, and a lone dash is not."""
    for run in re.finditer(r"\S+", text):
        letters = [index for index in range(*run.span()) if text[index].isalnum()]
        start = run.start()
        for previous, index in pairwise(letters):
            if UNSPACED.search(text, previous, index + 1):
                end = previous + len(text[previous:index].rstrip(OPENERS))
                yield start, end
                start = end
        if letters:
            yield start, run.end()


def join_segments(segments: Sequence[Segment]) -> Tokenized:
    """Returns the segments' tokens with each word's span among them. Words that share a segment are merged."""
    text = "".join(segment.text for segment in segments)
    tokens = [token for segment in segments for token in segment.tokens]
    char_ends = list(accumulate(len(segment.text) for segment in segments))
    token_starts = [0, *accumulate(len(segment.tokens) for segment in segments)]

    words: list[WordSpan] = []
    word_start = 0
    for char_start, char_end in word_ranges(text):
        start = token_starts[bisect_right(char_ends, char_start)]
        end = token_starts[bisect_right(char_ends, char_end - 1) + 1]
        while start < end and tokens[start] == SPACE:
            start += 1
        while start < end and tokens[end - 1] == SPACE:
            end -= 1
        if words and (start < words[-1].end or start == end):
            previous = words.pop()
            start, end = previous.start, previous.end if start == end else end
        elif start == end:
            continue
        else:
            word_start = char_start
        words.append(WordSpan(text[word_start:char_end], start, end))
    return Tokenized(tokens, words)
