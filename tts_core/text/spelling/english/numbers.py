"""The ways to say a number in English."""

import re

from tts_core.text.spelling.numerals import MAX_DIGITS, number_words

INTEGER = r"(?:[1-9]\d{0,2}(?:,\d{3}){1,9}+(?!\d)|\d++)"
NUMBER = rf"(?<!\d)(?:{INTEGER}(?:\.\d++)?|(?<![\w.)])\.\d++)"

_DENOMINATORS = {2: ("half", "halves"), 4: ("quarter", "quarters")}


def cardinal(number: int) -> str:
    return _words(number, "numbering-verbose")


def ordinal(number: int) -> str:
    return _words(number, "ordinal-verbose")


def year(number: int) -> str:
    return _words(number, "numbering-year")


def digits(written: str, zero: str = "oh") -> str:
    return " ".join(zero if digit == "0" else cardinal(int(digit)) for digit in written if digit.isdecimal())


def in_pairs(written: str) -> str:
    """Says a house or room number: 221 is "two twenty one", and 1600 is "sixteen hundred"."""
    if len(written) not in (3, 4) or written.endswith("000") or written.startswith("0"):
        return digits(written) if len(written) > 4 else decimal(written)
    return f"{cardinal(int(written[:-2]))} {'hundred' if written.endswith('00') else two_digits(written[-2:])}"


def two_digits(written: str) -> str:
    return digits(written) if written.startswith("0") else cardinal(int(written))


def decimal(written: str) -> str:
    """Says anything that `NUMBER` matches."""
    whole, point, places = written.replace(",", "").partition(".")
    if len(whole) > MAX_DIGITS or (len(whole) > 1 and whole.startswith("0")):
        said = digits(whole)
    else:
        said = cardinal(int(whole)) if whole else ""
    return f"{said} point {digits(places, 'zero')}".lstrip() if point else said


def fraction(numerator: int, denominator: int) -> str:
    name = ordinal(denominator).removeprefix("one ")
    return f"{cardinal(numerator)} {_DENOMINATORS.get(denominator, (name, name + 's'))[numerator != 1]}"


def plural(words: str) -> str:
    return re.sub("y$", "ie", re.sub("x$", "xe", words)) + "s"


def _words(number: int, rule_set: str) -> str:
    return number_words(number, "en", rule_set).replace("-", " ").replace(",", "")
