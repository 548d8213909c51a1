"""The International Phonetic Alphabet: how espeak writes it, and which of its sounds are alike."""

import re
import unicodedata
from collections.abc import Container

# The IPA chart. A row is a height or a manner, and a column is a backness or a place. In each cell the unrounded or
# voiceless sound comes first, and a dot stands for none.
_VOWEL_ROWS = ("iy ɨʉ ɯu", "ɪʏ ᵻᵿ .ʊ", "eø ɘɵ ɤo", ".. ə. ..", "ɛœ ɜɞ ʌɔ", "æ. ɐ. ..", ".ɶ a. ɑɒ")
_CONSONANT_ROWS = (
    (0.0, "pb .. .. td .. ʈɖ cɟ kɡ qɢ .. ʔ."),  # plosives
    (0.6, ".. .. .. ʦʣ ʧʤ .. ʨʥ .. .. .. .."),  # affricates
    (1.2, "ɸβ fv θð sz ʃʒ ʂʐ çʝ xɣ χʁ ħʕ hɦ"),  # fricatives
    (2.4, ".. .ʋ .. .ɹ .. .ɻ .j .ɰ .. .. .."),  # approximants
    (2.7, ".ʙ .ⱱ .. .r .. .. .. .. .ʀ .. .."),  # trills
    (2.8, ".. .. .. .ɾ .. .ɽ .. .. .. .. .."),  # taps
    (3.6, ".. .. .. ɬl .. .ɭ .ʎ .ʟ .. .. .."),  # laterals
    (5.0, ".m .ɱ .. .n .. .ɳ .ɲ .ŋ .ɴ .. .."),  # nasals
)
_VOWELS = {
    sound: (row / 2, column * 0.9, side * 0.6)
    for row, cells in enumerate(_VOWEL_ROWS)
    for column, cell in enumerate(cells.split())
    for side, sound in enumerate(cell)
    if sound != "."
}
_CONSONANTS = {
    sound: (manner, column * 0.4, side * 0.5)
    for manner, cells in _CONSONANT_ROWS
    for column, cell in enumerate(cells.split())
    for side, sound in enumerate(cell)
    if sound != "."
}
# Sounds that are off the chart, or that speakers replace with another than its neighbour there. Best first.
_USUAL_STAND_INS = {
    "ɚ": ("əɹ", "ɜ", "ə"), "ɝ": ("ɜː", "ɚ", "ə"), "w": ("ʊ", "u", "v"), "ʍ": ("w", "f"), "ɥ": ("w", "j"),
    "ɫ": ("l",), "ɮ": ("l",), "ɺ": ("ɾ",), "ɕ": ("ʃ",), "ʑ": ("ʒ",), "ɧ": ("ʃ",), "g": ("ɡ",), "ɓ": ("b",), "ɗ": ("d",),
    "ɠ": ("ɡ",), "ʄ": ("ɟ",), "ʔ": ("t",), "x": ("χ", "h", "k"), "ʁ": ("ʀ", "ɹ", "r", "ɾ"), "ɾ": ("r", "d", "t"),
    "ð": ("d", "z"), "j": ("ɪ", "i"), "ɬ": ("l",),
}  # fmt: skip
_TYPED = str.maketrans(
    {"g": "ɡ", "'": "ˈ", "’": "ˈ", ",": "ˌ", ":": "ː", "ʧ": "tʃ", "ʤ": "dʒ", "ʦ": "ts", "ʣ": "dz", "ɝ": "ɜː"}
    | dict.fromkeys("./[]()‿\u0361\u035c\u032f")
)
_ANY_VOWEL = "".join(_VOWELS) + "ɚ"

_SOUNDS = "".join([*_VOWELS, *_CONSONANTS, *_USUAL_STAND_INS])
_DIACRITICS = "ˈˌːʰʲʷᵐᵑᵝⁿ\u0303\u0308\u030a\u031d\u031e\u0327\u0329\u032a\u032f\u033a\u033b\u0361"
_TONES = "123456789"
_OWN_NOTATION = '"#+-[^_`ANSXZΦε'  # which a few voices leave in their IPA
ESPEAK_SYMBOLS = frozenset(unicodedata.normalize("NFD", _SOUNDS + _DIACRITICS + _TONES + _OWN_NOTATION))
"""What espeak's voices write, one code point at a time, and the rest of the chart."""


def as_espeak_writes(ipa: str, voice: str) -> str:
    """Converts a dictionary's IPA. espeak has no syllable marks or tie bars, and marks stress just before a vowel."""
    ipa = unicodedata.normalize("NFD", " ".join(ipa.translate(_TYPED).split()))
    ipa = re.sub(f"([ˈˌ])([^{_ANY_VOWEL} ˈˌ]+)(?=[{_ANY_VOWEL}])", r"\2\1", ipa)
    return ipa.replace("r", "ɹ") if voice.startswith("en") else ipa


def starts_with_vowel(ipa: str) -> bool:
    return ipa.lstrip("ˈˌ")[:1] in _ANY_VOWEL


def is_ipa(char: str) -> bool:
    is_mark = unicodedata.category(char) in ("Mn", "Lm", "Sk") or char in " 0123456789"
    return is_mark or char in _VOWELS or char in _CONSONANTS or char in _USUAL_STAND_INS


def nearest_phonemes(sound: str, known: Container[str]) -> str:
    """Returns the known sounds that are most like `sound`: none for a diacritic, a stress or a tone, and `sound` itself
    if nothing is like it."""
    stand_ins = _USUAL_STAND_INS.get(sound, ())
    for each in stand_ins:
        if all(char in known for char in each):
            return each
    like = next((each for each in (sound, *stand_ins[::-1]) if each in _VOWELS or each in _CONSONANTS), None)
    if like is None:
        return sound if unicodedata.category(sound) in ("Ll", "Lo") else ""
    chart = _VOWELS if like in _VOWELS else _CONSONANTS
    distances = {each: sum(abs(a - b) for a, b in zip(chart[like], chart[each], strict=True)) for each in chart}
    return min((each for each in chart if each in known), key=distances.__getitem__, default=sound)
