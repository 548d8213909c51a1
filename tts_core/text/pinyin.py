"""The pinyin front end: pinyin for Chinese and characters for the rest, exactly as F5-TTS's models were trained."""

from functools import lru_cache

from tts_core.base.errors import require
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Segment

_PLAIN_PUNCTUATION = {";": ",", "“": '"', "”": '"', "‘": "'", "’": "'"}
_NO_SPACE_AFTER = (SPACE, ":", "'", '"')


def segments(text: str) -> list[Segment]:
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
