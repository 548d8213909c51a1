"""How long a text takes to say, on one scale for all scripts."""

import unicodedata
from functools import cache

from tts_core.text.pronounced import as_written

_ABUGIDAS = (
    *("DEVANAGARI", "BENGALI", "GURMUKHI", "GUJARATI", "ORIYA", "TAMIL", "TELUGU", "KANNADA", "MALAYALAM", "SINHALA"),
    *("MYANMAR", "KHMER", "TIBETAN"),
)
# What a letter is worth, by the start of its Unicode name. The letters of other scripts are worth 1.
_LETTERS = {
    ("CJK", "IDEOGRAPHIC", "YI "): 3.0,  # a long syllable
    ("HANGUL SYLLABLE",): 2.3,
    ("HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "ETHIOPIC", "CHEROKEE", "CANADIAN"): 1.8,  # a short syllable
    _ABUGIDAS: 1.6,  # a consonant with its vowel
    ("ARABIC", "HEBREW", "SYRIAC"): 1.4,  # a consonant, and often a vowel that is not written
}
_DIGIT = 4.0  # a word
_WIDE_MARK = 3.0  # it also stands for the space that follows a mark in other scripts


def spoken_length(text: str) -> float:
    """Returns about how many characters of English take as long to say as `text`, which is in NFC."""
    return sum(map(_length, as_written(text)))


@cache
def _length(char: str) -> float:
    kind = unicodedata.category(char)
    if kind in ("Mn", "Mc", "Me", "Cf"):  # accents, vowel signs and joiners change a letter, and add no sound
        return 0.0
    if kind == "Nd":
        return _DIGIT
    if kind.startswith("P") and unicodedata.east_asian_width(char) in ("W", "F"):
        return _WIDE_MARK
    name = unicodedata.name(char, "") if char.isalnum() else ""
    return next((length for scripts, length in _LETTERS.items() if name.startswith(scripts)), 1.0)
