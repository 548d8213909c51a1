"""Dates and times of day. They are written out as a person would write them, and their numbers are read later."""

from functools import partial

from tts_core.text.spelling.cldr.notation import RANGE
from tts_core.text.spelling.cldr.table import Table
from tts_core.text.spelling.roman import roman_value
from tts_core.text.spelling.rules import Match, Rule, any_of, follows, precedes

_START, _END = r"(?<![\dA-Za-z/])(?<!\d[.,:])", r"(?![\d/]|[.,:]\d)"
_YEAR = r"(?:1\d|20)\d\d"


def date_rules(table: Table) -> list[Rule]:
    locale = table.locale
    months = _short_forms(*([locale.date(each, style) for each in range(1, 13)] for style in ("MMM", "MMMM")))
    return [
        (rf"\b(\d\d?)[ .]([IVX]{{1,4}})[ .](?={_YEAR}\b)", lambda match: f"{match[1]}.{roman_value(match[2])}."),
        (
            rf"{_START}(?P<year>{_YEAR})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?){_END}(?!-\d\d?\b)(T(?=\d))?",
            partial(_date, table=table),
        ),
        (
            rf"{_START}(?<!\b\d-)(?<!\b\d\d-)(?P<day>\d\d?)([-/]|\. ?)(?P<month>\d\d?)\2(?P<year>{_YEAR}|\d\d)"
            rf"{_END}(?!-\d\d\b(?![./]))",
            partial(_date, table=table),
        ),
        (
            rf"{_START}(?P<day>\d\d?)([/.])(?P<month>\d\d?){_END}(?:(?<=\.\d)\.|(?<=\.\d\d)\.)?",
            partial(_short_date, table=table),
        ),
        (
            rf"(\d(?:\.|er|º)? (?:de )?)((?i:{any_of(months)}))(?:\.|(?= (?:de )?{_YEAR}\b))",
            lambda match: match[1] + months[match[2].lower()] + table.stop(match),
        ),
        (rf"{_START}(0[1-9])/({_YEAR}){_END}", partial(_month_of_year, table=table)),
        *_weekday_rules(table),
    ]


def _weekday_rules(table: Table) -> list[Rule]:
    """Many short forms are words too, so they are read only in a range, or before a date or opening hours."""
    names = _short_forms(table.locale.weekdays("EEE"), table.locale.weekdays("EEEE"))
    day, month = rf"\b((?i:{any_of(names)}))\b", table.pattern("(?i:{month})")
    to = "(?!)" if table.cases else table.pattern(" {to}")  # a preposition would change the names' case

    def full(match: Match) -> str:
        return names[match[1].lower()]

    def span(match: Match) -> str | None:
        first, last = full(match), names[match[3].lower()]
        return first + (match[2] or RANGE) + last + table.stop(match) if first != last else None

    return [
        (rf"{day}\.?(?: ?[-–] ?|({to} )){day}\.?", span),
        (rf"{day}\.(?={to}\b)", full),
        (rf"{day}(?:\.|(?=,))(?=,? \d\d?(?:\.|er)? (?:de )?{month})", full),
        (rf"(?:^|(?<=[,;:] )){day}\.?(?=:? \d\d?(?:[:h]| ?[-–] ?\d))", full),
    ]


def time_rule(table: Table) -> Rule:
    def read(match: Match) -> str:
        hour, minutes, seconds = (int(each or 0) for each in match.groups())
        said = table.time[bool(minutes or seconds)].format(h=hour, m=minutes, mm=match[2])
        return f"{said} {seconds} s" if seconds else said

    return table.pattern(r"(?<![\d:_])(?<!\d[.,])({hour}):([0-5]\d)(?::([0-5]\d))?(?![\d_]|:\d)"), read


def _short_forms(short: list[str], full: list[str]) -> dict[str, str]:
    forms = {each.lower().removesuffix("."): name for each, name in zip(short, full, strict=True)}
    return {each: name for each, name in forms.items() if each != name.lower()}


def _date(match: Match, table: Table) -> str | None:
    day, month, year = int(match["day"]), int(match["month"]), match["year"]
    if len(year) == 2 and match[2] != "/" and len(match["day"] + match["month"]) < 4 and not _is_cued(match, table):
        return None  # a version
    is_month_first = table.locale.date(4, "::yMd").startswith("4")
    if match.start("day") < match.start("month") and (month > 12 or (is_month_first and day <= 12)):
        day, month = month, day
    if not (1 <= day <= 31 and 1 <= month <= 12):
        return None
    template = table.date or table.locale.date(month, "long")
    said = template.format(day=day, month=table.locale.date(month, "MMMM"), year=year)
    return said + ", " * match[0].endswith("T")


def _short_date(match: Match, table: Table) -> str | None:
    """A day and a month look like a fraction or a time, so the word before them must call for a date."""
    day, month = int(match["day"]), int(match["month"])
    is_whole = match[2] == "/" or match[0].endswith(".") or match["month"].startswith("0")
    is_local = match[2] in table.locale.date(4, "::yMd") and not precedes(match, table.pattern(r" ?{not_date}(?!\w)"))
    if not (is_whole and is_local and _is_cued(match, table) and 1 <= day <= 31 and 1 <= month <= 12):
        return None
    return table.locale.date(month, "::MMMMd").format(day=day) + table.stop(match)


def _month_of_year(match: Match, table: Table) -> str | None:
    if table.cases:  # the month's case is sure only where it is the genitive
        is_genitive = follows(match, table.pattern(r"(?i:\b{genitive}) "))
        return f"{table.locale.date(int(match[1]), 'MMMM')} {match[2]}" if is_genitive else None
    said = table.locale.date(int(match[1]), "::yMMMM").format(year=match[2])
    return None if follows(match, f"(?i:{said.split()[0]}) ") else said  # Vietnamese has written "month" already


def _is_cued(match: Match, table: Table) -> bool:
    return follows(match, table.pattern(r"(?i:\b{before_date}) "))
