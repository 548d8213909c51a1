"""Text normalisation with wetext: numbers, dates and abbreviations become English or Chinese words.

Known errors of wetext are corrected here.
"""

import re
from functools import lru_cache
from typing import Literal

from tts_core.base.errors import require
from tts_core.text.chunking import chunk_text
from tts_core.text.words import HAN, KANA

_PART_BYTES = 500  # wetext's running time grows faster than linearly with the text

# Wetext takes milliseconds per sentence, so it is run only on text that may need it.
_WORTH_SPELLING = {
    "zh": re.compile(r"\d"),
    "en": re.compile(
        r"""[^A-Za-z ,.;:!?'"()“”‘’—–…-]"""  # a digit or a symbol
        r"|[A-Z]{2}|\.[A-Za-z]|\b[A-Z][A-Za-z]{0,4}\.|\b(?:Mrs?|Ms)\b"  # II, a.m., Dr., Mr
    ),
}
_SMALL_COINS = {"$": ("cent", "cents"), "€": ("cent", "cents"), "£": ("penny", "pence")}
_PRICE = re.compile(r"([$€£])(\d[\d,]*+)\.(\d\d)(?!\w|\.\d| (?:thousand|[mb]illion|trillion))")
_NUMBER_SIGN = re.compile(r"(\w?)(?:#|\bNo\. ?)(?=\d)")
_DECADE = re.compile(r"\b(1[1-9]|20)(\d0)['’]?s\b")
_ONE_THOUSAND = re.compile(r"(?<![\w.,$€£-])(?:([$€£])1,?|1,|1(?=000\b))(\d{3})(?![\d/]|,\d)")
# The last dot of "p.m." or "U.S." also ends the sentence if the text ends, or a word that opens sentences follows.
_STOP_IN_ABBREVIATION = re.compile(
    r"(?<=\.[A-Za-z]\.) (?=(?:A|An|The|Th[ie]se?|That|The[ny]|There|I|It|We|You|He|She|My|Our|Your|His|Her|And|But|So"
    r"|If|In|On|At|Wh[a-z]+|How|Is|Are|Do|Did|Can|Please)\b)"
)


def spell_out_keeping_stops(text: str, language: Literal["en", "zh", "auto"]) -> str:
    """Like `spell_out`, but a sentence that ends in "p.m." or "U.S." keeps the full stop, which wetext would remove."""
    parts = [(part, spell_out(part, language)) for part in _STOP_IN_ABBREVIATION.split(text)]
    return " ".join(new + "." if old.endswith(".") and new[-1:].isalnum() else new for old, new in parts)


def spell_out(text: str, language: Literal["en", "zh", "auto"]) -> str:
    """Returns `text` with numbers, dates and abbreviations spelled out. It and the result have single spaces."""
    if language == "auto":
        guess = _language_of(text)
        return spell_out(text, guess) if guess else text
    parts, position = [], 0
    for part in chunk_text(text, _PART_BYTES):
        start = text.index(part, position)
        parts += [text[position:start], _spell_part(part, language)]
        position = start + len(part)
    return " ".join("".join(parts).split())


def _language_of(text: str) -> Literal["en", "zh"] | None:
    if re.search(f"[{HAN}]", text):
        return None if re.search(f"[{KANA}\uac00-\ud7a3]", text) else "zh"  # Japanese and Korean use Han too
    letters = [char for char in text if char.isalpha()]
    return "en" if 2 * sum(char.isascii() for char in letters) >= len(letters) else None


@lru_cache(maxsize=10_000)  # training reads a small corpus many times over
def _spell_part(text: str, language: str) -> str:
    if not _WORTH_SPELLING[language].search(text):
        return text
    if language == "zh":
        return _wetext(text, language)
    text = _PRICE.sub(_price, text)  # else "three point five dollars"
    text = _NUMBER_SIGN.sub(lambda match: f"{match[1]} number ".lstrip(), text)  # else it fails
    text = _DECADE.sub(_decade, text)  # else "one thousand nine hundred and ninety seconds"
    text = _ONE_THOUSAND.sub(r"one \g<1>1,\2", text)  # else the "one" is lost, except before a unit
    return _wetext(" ".join(text.split()), language).replace("one one thousand", "one thousand")


def _price(match: re.Match[str]) -> str:
    sign, whole, cents = match[1], match[2], int(match[3])
    coins = f"{cents} {_SMALL_COINS[sign][cents != 1]}"
    if not cents:
        return sign + whole
    return coins if whole == "0" else f"{sign}{whole} and {coins}"


def _decade(match: re.Match[str]) -> str:
    century, decade = match.groups()
    if century + decade == "2000":
        return "two thousands"
    return century + " " + {"00": "hundreds", "10": "tens"}.get(decade, f"{decade}s")


def _wetext(text: str, language: str) -> str:
    try:
        spelled = require("wetext", "text").Normalizer(lang=language, operator="tn").normalize(text)
    except (AssertionError, IndexError, KeyError, ValueError):
        spelled = ""
    if spelled:
        return re.sub(r'\\(["\\])', r"\1", spelled)  # it leaves its own escapes in
    # It fails on some tokens that it tagged itself. Only that word stays as written.
    return " ".join(_wetext(word, language) for word in text.split()) if " " in text else text
