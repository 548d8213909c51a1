"""Choosing the rules by language, or by script."""

import re
from functools import lru_cache
from itertools import groupby

from tts_core.base.errors import UserError
from tts_core.text.spelling.chinese import spell_chinese
from tts_core.text.spelling.cldr.spelling import spell_numbers
from tts_core.text.spelling.english.spelling import spell_english
from tts_core.text.spelling.numerals import has_numbers
from tts_core.text.spelling.rules import with_plain_digits
from tts_core.text.words import HAN, KANA

_CODE = re.compile(r"[a-z]{2,3}(?:-[A-Za-z0-9]{2,8})*")
_CLAUSE_END = re.compile(r"(?<=[，。！？；])|(?<=[.!?] )")
_MIN_ENGLISH_WORDS = 3  # fewer, among Chinese, are a name such as "iPhone 15"


def can_spell_out(language: str) -> bool:
    return language in ("none", "auto") or (_CODE.fullmatch(language) is not None and has_numbers(language))


def check_spell_out(language: str) -> None:
    if not can_spell_out(language):
        raise UserError(
            f"numbers cannot be spelled out in {language!r}: give none, auto, or a code such as en, zh or fr"
        )


@lru_cache(maxsize=2000)  # training reads a small corpus many times over
def spell_out(text: str, language: str) -> str:
    """Returns `text` with numbers, symbols and abbreviations spelled out. It and the result have single spaces."""
    if language == "auto":
        language = language_of(text)
        if re.search(f"[{HAN}]", text) and language != "none":
            runs = groupby(_CLAUSE_END.split(text), lambda clause: _clause_language(clause, language))
            return " ".join("".join(_spelled("".join(run), each) for each, run in runs).split())
    return " ".join(_spelled(text, language).split())


def language_of(text: str) -> str:
    """Returns zh or en by the script of most words, or none for any other script."""
    if re.search(f"[{KANA}\uac00-\ud7a3]", text) and re.search(f"[{HAN}]", text):  # Japanese and Korean use Han too
        return "none"
    num_han, num_latin = len(re.findall(f"[{HAN}]", text)), len(re.findall("[A-Za-z]+", text))
    if num_han:
        return "zh" if num_han >= num_latin or num_latin < _MIN_ENGLISH_WORDS else "en"
    letters = [char for char in text if char.isalpha()]
    return "en" if 2 * sum(char.isascii() for char in letters) >= len(letters) else "none"


def _clause_language(clause: str, around: str) -> str:
    if re.search(rf"\d[{HAN}]|[{HAN}]\d", clause):
        return "zh"
    is_telling = re.search(f"[{HAN}]", clause) or len(re.findall("[A-Za-z]+", clause)) >= _MIN_ENGLISH_WORDS
    return language_of(clause) if is_telling else around


def _spelled(text: str, language: str) -> str:
    match language.split("-")[0]:
        case "none":
            return text
        case "en":
            return spell_english(with_plain_digits(text))
        case "zh":
            return spell_chinese(with_plain_digits(text))
        case _:
            return spell_numbers(with_plain_digits(text), language)
