"""The pinyin front end: pinyin for Chinese and characters for the rest, exactly as F5-TTS's models were trained."""

import re
from functools import lru_cache

import kaldialign

from tts_core.base.errors import require
from tts_core.text.pronounced import PRONOUNCED
from tts_core.text.vocabulary import SPACE, Vocabulary
from tts_core.text.words import Segment

_PLAIN_PUNCTUATION = {";": ",", "“": '"', "”": '"', "‘": "'", "’": "'"}
_NO_SPACE_AFTER = (SPACE, ":", "'", '"')
_SYLLABLE = re.compile(r"([zcs]h|[b-df-hj-np-tw-z]?)([aeiouv][a-z]*)([1-4]?)")  # initial, final and tone
_ALIKE_INITIALS = ("b p", "d t", "g k h", "z zh j", "c ch q", "s sh x", "l n r m", "f h")


def knows(char: str, vocabulary: Vocabulary) -> bool:
    """Returns whether the character becomes a syllable, or a token that the vocabulary has."""
    return _PLAIN_PUNCTUATION.get(char, char) in vocabulary or (_is_chinese(char) and _readings(char) != [char])


def nearest_syllable(token: str, vocabulary: Vocabulary) -> str:
    """Returns the vocabulary's syllable that sounds most like `token`. Any other kind of token stays as it is.

    A small corpus has only some of Mandarin's 1,300 toned syllables. Another tone is the least change.
    """
    if len(token) < 2 or not (wanted := _SYLLABLE.fullmatch(token)):
        return token
    initial, final, tone = wanted.groups()

    def distance(other: re.Match[str]) -> tuple[int, bool]:
        is_alike = any({initial, other[1]} <= set(group.split()) for group in _ALIKE_INITIALS)
        of_initials = 0 if initial == other[1] else 1 if is_alike else 3
        return of_initials + 2 * kaldialign.edit_distance(final, other[2])["total"], tone != other[3]

    known = [match for each in vocabulary.tokens if len(each) > 1 and (match := _SYLLABLE.fullmatch(each))]
    return min(known, key=distance)[0] if known else token


def segments(text: str) -> list[Segment]:
    pieces = PRONOUNCED.split(text)
    result = _converted(pieces[0])
    for written, syllables, plain in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        result += [
            Segment(written, [token for each in syllables.split() for token in (SPACE, each)]),
            *_converted(plain),
        ]
    return result


def _converted(text: str) -> list[Segment]:
    """Returns one segment per character.

    A space goes before each syllable, and before most Latin words that lack one.
    """
    tokens: list[list[str]] = []
    for word in require("rjieba", "text").cut("".join(_PLAIN_PUNCTUATION.get(char, char) for char in text)):
        if word.isascii():
            needs_space = len(word) > 1 and tokens and tokens[-1][-1] not in _NO_SPACE_AFTER
            tokens.append([SPACE, word[0]] if needs_space else [word[0]])
            tokens.extend([char] for char in word[1:])
            continue
        # Only a word made entirely of three-byte characters is converted as a whole, which resolves polyphones and
        # applies tone sandhi.
        if len(word.encode()) == 3 * len(word):
            readings = _readings(word)
        else:
            readings = [_readings(char)[0] if _is_chinese(char) else char for char in word]
        for char, reading in zip(word, readings, strict=True):
            tokens.append([SPACE, reading] if _is_chinese(char) else [reading])
    return [Segment(*pair) for pair in zip(text, tokens, strict=True)]


def _is_chinese(char: str) -> bool:
    return 0x3100 <= ord(char) <= 0x9FFF


@lru_cache(maxsize=2**18)  # pypinyin takes most of the time of reading a corpus
def _readings(word: str) -> list[str]:
    """Returns one item per character: its pinyin with a tone number, or the character itself if it has none."""
    pypinyin = require("pypinyin", "text")
    return pypinyin.lazy_pinyin(word, style=pypinyin.Style.TONE3, tone_sandhi=True, errors=list)
