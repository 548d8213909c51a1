"""SSML's say-as: reading a string as the kind of thing that the user says it is."""

import re

from tts_core.text.spelling import chinese, spell_out
from tts_core.text.spelling.cldr.table import TABLE_LANGUAGES
from tts_core.text.spelling.english import calendar, codes, numbers
from tts_core.text.spelling.numerals import MAX_DIGITS, number_words
from tts_core.text.spelling.roman import ROMAN_NUMERAL, roman_value
from tts_core.text.spelling.rules import with_plain_digits

SPELLED = ("characters", "spell-out", "verbatim", "letters")
_READ_AS_USUAL = ("time", "currency", "unit", "fraction", "address", "net")
_INTEGER = re.compile(rf"[1-9]\d{{0,2}}(?:[,. ]\d{{3}}){{1,4}}|\d{{1,{MAX_DIGITS}}}")


def said_as(written: str, kind: str, order: str, language: str) -> str | None:
    """Returns the words, or None if the kind is unknown or does not fit. `order` is a date's format, such as dmy.

    With the language "none", digits stay digits.
    """
    written, base = with_plain_digits(written.strip()), language.split("-")[0]
    if kind == "telephone" and base in ("en", "zh"):
        read = codes.telephone if base == "en" else chinese.telephone
        return read(written) if re.fullmatch(r"[+\d][\d ().-]*|\([\d ().-]*", written) else None
    if kind in ("digits", "telephone", "number_digit"):
        return re.sub(r"\d+", lambda run: _digits(run[0], language), written)
    if kind in ("cardinal", "number", "ordinal"):
        return _number(written, kind == "ordinal", language)
    if kind == "date":
        return _date(written, order, language)
    if kind == "fraction" and base == "en" and (match := re.fullmatch(r"(\d{1,6})/(\d{1,6})", written)):
        return numbers.fraction(int(match[1]), int(match[2]))
    return (
        spell_out(written.replace("+", " ") if kind == "fraction" else written, language)
        if kind in _READ_AS_USUAL
        else None
    )


def _digits(run: str, language: str) -> str:
    return chinese.digits(run) if language.startswith("zh") else " ".join(spell_out(digit, language) for digit in run)


def _number(written: str, is_ordinal: bool, language: str) -> str | None:
    base = language.split("-")[0]
    if written and re.fullmatch(ROMAN_NUMERAL, written.lower()):
        number = roman_value(written)
    elif _INTEGER.fullmatch(written := re.sub(r"(?<=\d)(st|nd|rd|th|\.)$", "", written)) and not (
        base in ("en", "zh") and "." in written
    ):
        number = int(re.sub(r"\D", "", written))
    else:
        return spell_out(written, language) if re.search(r"\d", written) and not is_ordinal else None
    match base:
        case "none":
            return None if is_ordinal else str(number)
        case "en":
            return (numbers.ordinal if is_ordinal else numbers.cardinal)(number)
        case "zh":
            return "第" * is_ordinal + chinese.decimal(str(number))
    cardinal = number_words(number, language)
    ordinals = (number_words(number, language, rules) for rules in ("ordinal", "ordinal-masculine"))
    return next((each for each in ordinals if each != cardinal), None) if is_ordinal else cardinal


def _date(written: str, order: str, language: str) -> str | None:
    base, values = language.split("-")[0], re.findall(r"\d{1,4}", written)
    order = re.sub(r"([dmy])\1*|.", r"\1", order.lower())
    if not order:
        return spell_out(written, language) if base in ("en", "zh", *TABLE_LANGUAGES) else None
    if len(order) != len(values):
        return None
    fields = dict(zip(order, values, strict=True))
    if not (1 <= int(fields.get("m", 1)) <= 12 and 1 <= int(fields.get("d", 1)) <= 31):
        return None
    if base not in ("en", "zh"):
        is_whole = base in TABLE_LANGUAGES and len(fields) == 3 and len(fields["y"]) == 4
        return spell_out("{y}-{m}-{d}".format(**fields), language) if is_whole else None
    if base == "zh":
        return spell_out(
            "".join(fields[key] + unit for key, unit in zip("ymd", "年月日", strict=True) if key in fields), base
        )
    return calendar.partial_date(int(fields.get("m", 0)), int(fields.get("d", 0)), fields.get("y", ""))
