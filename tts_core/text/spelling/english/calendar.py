"""Dates, years and times of day."""

import re

from tts_core.text.spelling.english.context import MONTHS, PLURAL_NOUN, WEEKDAYS, kept_stop
from tts_core.text.spelling.english.numbers import cardinal, ordinal, plural, two_digits, year
from tts_core.text.spelling.rules import Match, Rule, any_of, follows, precedes

_FULL_NAMES = {name[:3]: name for name in MONTHS + WEEKDAYS}
_MONTH = rf"\b(?ai:{any_of(MONTHS)}\b|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?|Oct|Nov|Dec)\b\.?)"
_WEEKDAY = r"\b(?:Mon|Tues?|Wed|Thu(?:rs?)?|Fri|Sat|Sun)\b"
_DAY = r"(3[01]|[12]\d|0?[1-9])(?i:st|nd|rd|th)?(?![\w%]|[.,:]\d)"
_YEAR = r"(?:1\d|20)\d\d"
_ALONE = r"(?<![\w$€£¥₹/-])(?<!\d[.,:])"
_MERIDIEM = r"(?: ?([AaPp])(?:\. ?[Mm]\b\.?|[Mm]\b))"
_YEAR_CUE = r"(?i:\b(?:in|since|year|until|till|by|from|during|circa|before|after|early|late|mid)[ -])"
_DATE_CUE = rf"(?i:\b(?:on|until|till|due|since|by|from|of|born|dated|is|{any_of(WEEKDAYS)}),? )"
_VERBS = ("may", "march", "mar")
_AFTER_A_TIME = rf" (?:{any_of(MONTHS + WEEKDAYS)}|Eastern|Central|Mountain|Pacific|[A-Z]{{1,3}}T|UTC)\b"


def date(month: int, day: int, written_year: str = "") -> str | None:
    return partial_date(month, day, written_year) if 1 <= month <= 12 and 1 <= day <= 31 else None


def partial_date(month: int, day: int, written_year: str) -> str:
    """A month or day of 0 is left out."""
    words = [MONTHS[month - 1]] if month else []
    if day:
        words.append(ordinal(day) + "," * bool(written_year))
    if written_year:
        words.append(two_digits(written_year) if len(written_year) == 2 else year(int(written_year)))
    return " ".join(words)


def _numeric_date(match: Match) -> str | None:
    """The month comes first, as in America, unless that is impossible or the separator is a dot."""
    first, second = int(match[1]), int(match[3])
    if match[2] != "/" and len(match[4]) == 2:
        return None
    if match[2] == ".":
        first, second = second, first
    return date(first, second, match[4]) or date(second, first, match[4])


def _short_date(match: Match) -> str | None:
    is_date = follows(match, rf"(?i:\b(?:on|until|due|since|dated)) |{any_of(WEEKDAYS)},? ")
    return date(int(match[1]), int(match[2])) if is_date and not precedes(match, " of") else None


def _days(first: str, last: str | None, article: str = "") -> str:
    return ordinal(int(first)) + (f" to {article}{ordinal(int(last))}" if last else "")


def _full_name(written: str) -> str:
    return _FULL_NAMES[written[:3].capitalize()]


def _is_verb(month: str, match: Match) -> bool:
    """Tells "march 5 miles" and "5 may come" from dates in lower case."""
    is_date = follows(match, _DATE_CUE) or precedes(match, rf",? {_YEAR}\b") or re.search(r"\d[a-z]{2}", match[0])
    return month.lower().rstrip(".") in _VERBS and not month.istitle() and not is_date


def _month_first(match: Match) -> str | None:
    if (match[1].endswith(".") and precedes(match, PLURAL_NOUN)) or _is_verb(match[1], match):
        return None  # "I met Jan. 5 people came."
    return f"{_full_name(match[1])} {_days(match[2], match[3])}"


def _day_first(match: Match) -> str | None:
    if _is_verb(match[3], match) or (match[3].startswith("may") and precedes(match, " (?:be|have|not)\\b")):
        return None
    article = "" if follows(match, r"(?i:\bthe) ") else "the "
    return f"{article}{_days(match[1], match[2], 'the ')} of {_full_name(match[3])}{kept_stop(match)}"


def _time(match: Match) -> str | None:
    hour, (separator, minutes, seconds, half) = int(match[1]), match.groups()[1:]
    if hour > (24 if minutes else 12) or not (half or separator == ":"):
        return None
    words = [cardinal(hour)]
    if minutes and minutes != "00":
        words.append(two_digits(minutes))
    elif not half:
        words.append("o'clock" if 0 < hour <= 12 else "hundred")
    if seconds and seconds != "00":
        words.append(f"and {cardinal(int(seconds))} second{'s' * (seconds != '01')}")
    if half:
        words.append(f"{half.upper()}M{'' if precedes(match, _AFTER_A_TIME) else kept_stop(match)}")
    return " ".join(words).removesuffix(" o'clock" if precedes(match, " o['’]clock") else "")


def _year(match: Match) -> str | None:
    is_count = precedes(match, PLURAL_NOUN) and not follows(match, _YEAR_CUE)
    return None if is_count or (int(match[0]) < 1100 and not follows(match, _YEAR_CUE)) else year(int(match[0]))


DATE_RULES: list[Rule] = [
    (
        rf"({_WEEKDAY})\.? ?(?:[-–]|to|through) ?({_WEEKDAY})\.?",
        lambda match: f"{_FULL_NAMES[match[1][:3]]} to {_FULL_NAMES[match[2][:3]]}{kept_stop(match)}",
    ),
    (
        rf"((?ai:{_WEEKDAY}))(?:\.?(?=,? (?:{_MONTH} \d|\d\d?(?:st|nd|rd|th)? {_MONTH}|\d\d?/\d)))",
        lambda match: None if match[0] in ("sat", "sun", "wed") and not precedes(match, ",") else _full_name(match[1]),
    ),
    (
        rf"{_ALONE}({_YEAR})([-/.])(\d\d?)\2(\d\d?)(?![\d/]|[-.]\d)(T(?=\d))?",
        lambda match: (said := date(int(match[3]), int(match[4]), match[1])) and said + (" at" if match[5] else ""),
    ),
    (rf"{_ALONE}(\d\d?)([-/.])(\d\d?)\2({_YEAR}|\d\d)(?![\d/]|[-.]\d)", _numeric_date),
    (rf"{_ALONE}(\d\d?)/(\d\d?)(?![\w/])", _short_date),
    (rf"{_ALONE}{_DAY}(?: ?[-–] ?{_DAY})? (?:of )?({_MONTH})(?! \d\d?\b)", _day_first),
    (rf"({_MONTH}) {_DAY}(?: ?[-–] ?{_DAY}(?! ?[ap]\.?m))?", _month_first),
    (rf"({_MONTH})(,? )({_YEAR})\b", lambda match: f"{_full_name(match[1])}{match[2]}{year(int(match[3]))}"),
    (r"\b(?:Feb|Aug|Sept|Oct|Nov|Dec)\.", lambda match: _FULL_NAMES[match[0][:3]] + kept_stop(match)),
]
TIME_RULES: list[Rule] = [
    (rf"(?<![\w:$€£])(?<!\d[.,])(\d\d?)(?:([:.])([0-5]\d)(?::([0-5]\d))?)?(?!\d|:\d){_MERIDIEM}?", _time),
]
YEAR_RULES: list[Rule] = [
    (r"(?<![\w.,])((?:1\d|20)\d0)['’]?s\b", lambda match: plural(year(int(match[1])))),
    (r"(?:(?<!\w)['’]|(?<![\w.,]))([1-9]0)['’]?s\b", lambda match: plural(cardinal(int(match[1])))),
    (r"(?<!\w)['’](\d\d)\b(?!['’])", lambda match: two_digits(match[1])),
    (rf"(?<![\w$€£¥₹])(?<!\d[.,]){_YEAR}(?![\w%]|[.,]\d)", _year),
]
