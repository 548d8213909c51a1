"""The text of a long recording, as words with the kind of break before each."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from enum import IntEnum
from itertools import accumulate, pairwise
from typing import NamedTuple

from anyascii import anyascii

from tts_core.segment.printed import LOST_NEWLINE, NUMBER_LINE
from tts_core.text.splitting.sentences import sentence_starts
from tts_core.text.words import word_ranges

_PARAGRAPH = re.compile(r"\n\s*\n")
_CLAUSE_MARK = re.compile(r"[.!?…,;:()\n—–،؛，；：、（）]|\s-\s|--")
# German closes a quotation with the marks that open one elsewhere.
_CLOSING_QUOTE = re.compile(r"(?<=[^\s:(«„“])[«‹‘“](?!\w)")
_TIGHT_DASH = re.compile(r"""(?<=[\w.,;!?”’])(?:[—–…]+|--+|\.\.\.)(?=["“‘«]?[^\W\d])""")
# Marks that stand apart, yet belong to the next word: an opening quote, and the dash that opens a line of dialogue.
_LEADING_MARKS = re.compile(r"(?:(?:(?<=[.!?…:])\s+|\n\s*)[—–-]+\s+)?(?:[«„“(¿¡]\s*)*\Z")


class Break(IntEnum):
    WORD = 0
    CLAUSE = 1
    SENTENCE = 2


class Passage(NamedTuple):
    """Consecutive phrases of a recording, and the words of its transcript that they hold."""

    phrases: range
    words: range

    def leads_to(self, other: "Passage") -> bool:
        return (self.phrases.stop, self.words.stop) == (other.phrases.start, other.words.start)

    def through(self, last: "Passage") -> "Passage":
        return Passage(range(self.phrases.start, last.phrases.stop), range(self.words.start, last.words.stop))


def plain_letters(text: str) -> str:
    """Returns the letters and digits in lower-case ASCII, so that spacing, accents and the script do not count.

    Chinese becomes pinyin, in which a recogniser's wrong choice among homophones is no error.
    """
    return re.sub("[^a-z0-9]", "", anyascii(unicodedata.normalize("NFC", text)).lower())


def words_of(text: str) -> list[tuple[int, int]]:
    """Returns where each word starts and ends. A dash parts two words even without spaces."""
    return list(word_ranges(_TIGHT_DASH.sub(lambda dash: " " * len(dash[0]), text)))


class Transcript:
    """`breaks` and `offsets` have an entry for the start of each word, and one for the end of the text."""

    def __init__(self, text: str, language: str | None = None) -> None:
        self._text = text
        self._words = words_of(text)
        text = _CLOSING_QUOTE.sub("”", text)
        inner = [
            _LEADING_MARKS.search(text, max(end - 1, start - 20), start)
            for (_, end), (start, _) in pairwise(self._words)
        ]
        self._starts = [0, *(marks.start() for marks in inner if marks), len(text)][: len(self) + 1]
        spellings = [plain_letters(text[start:end]) for start, end in self._words]
        self.letters = "".join(spellings)
        self.offsets = [0, *accumulate(map(len, spellings))]
        """Where each word begins in `letters`."""
        self.breaks = self._breaks(text, language or "en")

    @classmethod
    def joined(cls, parts: Sequence[str], language: str | None = None) -> tuple["Transcript", list[range]]:
        """Returns the transcript of consecutive texts, and the words of each."""
        # Chinese and Japanese have no spaces between their words.
        padded = [part if re.search(r"[\u3000-\u9fff\uff00-\uffef]$", part) else f"{part} " for part in parts]
        whole = cls("".join(padded), language)
        return whole, [range(*ends) for ends in pairwise(map(whole._word_at, [0, *accumulate(map(len, padded))]))]

    def __len__(self) -> int:
        return len(self._words)

    def text(self, words: range) -> str:
        """Returns the words as they were typed, with their punctuation, on one line."""
        return " ".join(
            self._text[self._starts[words.start] : self._starts[words.stop]].replace(LOST_NEWLINE, "").split()
        )

    def letters_of(self, words: range) -> str:
        return self.letters[self.offsets[words.start] : self.offsets[words.stop]]

    def line(self, word: int) -> int:
        return 1 + sum(self._text.count(mark, 0, self._words[word][0]) for mark in ("\n", LOST_NEWLINE))

    def _word_at(self, position: int) -> int:
        """Returns the first word that ends after `position`."""
        return bisect_left(self._words, position + 1, key=lambda word: word[1])

    def _breaks(self, text: str, language: str) -> list[Break]:
        letters = ([index for index in range(*word) if text[index].isalnum()] for word in self._words)
        gaps = (text[before[-1] + 1 : after[0]] for before, after in pairwise(letters))
        breaks = [Break.SENTENCE, *(Break.CLAUSE if _CLAUSE_MARK.search(gap) else Break.WORD for gap in gaps)]
        breaks = [*breaks[: len(self)], Break.SENTENCE]
        edges = [match.end() for match in _PARAGRAPH.finditer(text)]
        edges += [edge for match in NUMBER_LINE.finditer(text) for edge in match.span()]
        flowing = text.replace("\n", " ").replace(LOST_NEWLINE, " ")
        for start, end in pairwise([0, *sorted(edges), len(text)]):
            for position in (0, *sentence_starts(flowing[start:end], language)):
                breaks[self._word_at(start + position)] = Break.SENTENCE
        return breaks
