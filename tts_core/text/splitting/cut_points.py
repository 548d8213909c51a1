"""The places where a text may be cut, each with the strength of its pause."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from enum import IntEnum
from itertools import accumulate, pairwise

from icu4py.breakers import CharacterBreaker, WordBreaker

from tts_core.text.pronounced import PRONOUNCED
from tts_core.text.splitting.pauses import mark_of
from tts_core.text.splitting.sentences import sentence_starts
from tts_core.text.words import OPENERS, UNSPACED

_CLOSERS = """])}"'»”’）］〉》」』】〕"""
_LEADING_VOWELS = "เแโใไເແໂໃໄ"  # Thai and Lao write these before their consonant
_SYLLABLE_ENDS = "ぁぃぅぇぉっゃゅょゎんァィゥェォッャュョヮンーｰ々ゝゞヽヾะาำๆະາຳ"
_LONG_VOWELS = "ういウイ"  # inside a word, these lengthen the kana before
_VIRAMA = 9  # the combining class of the sign that joins two consonants
_CLOSED_SYLLABLES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")  # whose ends only a dictionary knows
_VOWELS = "aeiouyáéíóúàèìòùâêîôûäöüåаеёиоуыэюяαεηιουω"
_LONGEST_WORD = 30  # in characters, of those in a dictionary


class Pause(IntEnum):
    SENTENCE = 0
    CLAUSE = 1
    WORD = 2
    UNSPACED_WORD = 3
    SYLLABLE = 4
    LETTER = 5


def cut_points(text: str, language: str) -> Iterator[tuple[int, Pause]]:
    """Yields the best place between each letter or digit and the next, unless the two are one syllable."""
    # A pronounced word is made to look like a name, and has no place to cut.
    whole = {index for match in PRONOUNCED.finditer(text) for index in range(match.start() + 1, match.end())}
    text = PRONOUNCED.sub(lambda match: "Q".ljust(len(match[0]), "q"), text)
    sentences = [*sentence_starts(text, language), len(text) + 1]
    words = [0, *accumulate(map(len, WordBreaker(text, "und")))]
    graphemes = set(accumulate(map(len, CharacterBreaker(text, "und"))))
    for previous, following in pairwise(index for index, char in enumerate(text) if char.isalnum()):
        gap = text[previous + 1 : following]
        if following in whole:
            continue
        if (start := sentences[bisect_right(sentences, previous)]) <= following:
            yield start, Pause.SENTENCE
        elif length := _clause_end(gap, UNSPACED.search(text[previous] + text[following]) is not None):
            yield previous + 1 + length, Pause.CLAUSE
        elif " " in gap:  # a dot here is an abbreviation's, which belongs with the next word
            yield previous + 1 + gap.rindex(" "), Pause.UNSPACED_WORD if gap == ". " else Pause.WORD
        elif (place := previous + 1 + len(gap.rstrip(OPENERS))) in graphemes and not _is_one_syllable(text, place):
            word = bisect_right(words, place)
            if words[word - 1] == place:
                yield place, Pause.UNSPACED_WORD
            elif text[place] in _LONG_VOWELS:
                continue
            elif _starts_syllable(text, place):
                yield place, Pause.SYLLABLE
            elif not _CLOSED_SYLLABLES.match(text, place) or words[word] - words[word - 1] > _LONGEST_WORD:
                yield place, Pause.LETTER


def _clause_end(gap: str, is_unspaced: bool) -> int:
    """Returns the length of the gap up to its last pause mark and any closing quotes, or 0 if it has none."""
    for index in reversed(range(len(gap))):
        if mark_of(gap[index]) and gap[index:] != ". ":
            rest = gap[index + 1 :].lstrip(_CLOSERS)
            # The marks of 3.5, 1,000 and 5–10 have no space after them.
            if rest.startswith(" ") or is_unspaced or not (gap[index].isascii() or gap == "–"):
                return len(gap) - len(rest)
    return 0


def _is_one_syllable(text: str, place: int) -> bool:
    before = text[place - 1]
    is_joined = before in _LEADING_VOWELS or before == "\u200d" or unicodedata.combining(before) == _VIRAMA
    return is_joined or text[place] in _SYLLABLE_ENDS


def _starts_syllable(text: str, place: int) -> bool:
    first, second = text[place].lower(), text[place + 1 : place + 2].lower()
    if unicodedata.category(first) == "Lo":  # scripts without case mostly have a sign for each syllable
        return first in _LEADING_VOWELS or not _CLOSED_SYLLABLES.match(first)
    return first not in _VOWELS and second != "" and second in _VOWELS
