"""The rules in order. The early ones leave their numbers as digits among words, and the last reads them all."""

import re
from functools import cache, partial

from tts_core.text.spelling.cldr.abbreviations import abbreviation_rules
from tts_core.text.spelling.cldr.amounts import Amounts
from tts_core.text.spelling.cldr.calendar import date_rules, time_rule
from tts_core.text.spelling.cldr.locale import Locale
from tts_core.text.spelling.cldr.notation import FRACTION, RANGE, dash_rules, grouping_rules
from tts_core.text.spelling.cldr.numbers import Numbers
from tts_core.text.spelling.cldr.table import Table
from tts_core.text.spelling.rules import CIRCLED_NUMBER, Match, Rule, any_of, follows, rewrite, table

_HAS_AMOUNT = re.compile(r"[\d%‰$£¥₠-⃀−¼-¾⅐-⅞]")
_PHONES = (
    r"\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]\d{1,8}){2,6}|\+\d{9,14}",
    r"(?:\d[ -])?\(\d{2,5}\)[ -]?\d{2,8}(?:[ .-]\d{2,8}){0,3}",
    r"0\d{1,5}(?:(?: ?/ ?|[ .-])\d{2,8}){1,5}",
    r"\d{1,4}(?:-\d{2,4}){2,5}|\d{3,5}-0\d{2,3}",
)
_MIN_PHONE_DIGITS = 7


def spell_numbers(text: str, language: str) -> str:
    return rewrite(text, _rules(language, keeps_digits=False), spaced=Locale(language).is_spaced)


def spell_signs(text: str, language: str) -> str:
    """Writes signs, currencies and units as words, and leaves the digits."""
    if not _HAS_AMOUNT.search(text):
        return text
    return rewrite(text, _rules(language, keeps_digits=True), spaced=Locale(language).is_spaced)


@cache
def _rules(code: str, keeps_digits: bool) -> list[Rule]:
    locale = Locale(code)
    language = Table.of(locale)
    numbers = Numbers(language)
    amounts, signs = Amounts(language, numbers), {"−": locale.minus_word} | table(language.signs)
    gap = " " * locale.is_spaced
    notation = [*grouping_rules(language), *dash_rules(language, amounts.symbol)]
    symbols = [*amounts.rules, *_sign_rules(signs, gap, keeps_digits)]
    dashes: list[Rule] = [
        (RANGE, f"{gap}{signs['to']}{gap}" if "to" in signs else " – "),
        (any_of({"−", "+"} & signs.keys()), lambda match: signs[match[0]] + gap),
    ]
    if keeps_digits:
        return [*notation, *symbols, (r"(?<=\d)_(?=\d)", ""), *dashes]
    phone, start = partial(_phone, language=language, numbers=numbers), r"(?<![\d+])(?<!\d[ .,:/-])"
    return [
        CIRCLED_NUMBER,
        *(date_rules(language) if language.time else []),
        (rf"{start}(?:{'|'.join(_PHONES)})(?![.,:]?\d)", phone),
        (rf"{start}\d{{3,}}(?:[ -]\d{{2,8}}){{0,4}}(?![.,:]?\d)", partial(phone, needs_cue=True)),
        *notation,
        *abbreviation_rules(language),
        *([time_rule(language)] if language.time else []),
        (r"(?<![\d_.,])\d++(?:[.,]\d++){2,}", partial(_series, dot=signs.get("dot"))),
        *symbols,
        numbers.rule,
        *dashes,
    ]


def _sign_rules(signs: dict[str, str], gap: str, keeps_digits: bool) -> list[Rule]:
    """A sign for which the table has no word stays, for the voice to read or to report."""

    def word(sign: str) -> str | None:
        return f"{gap}{signs[sign]}{gap}" if sign in signs else None

    return [
        (r"~ ?(?=[−+]?\d)", "≈ "),  # a voice that lacks the tilde would take it for a hyphen, and so for a minus
        (r"(?<=\d) / (?=\d)", lambda _: word("÷")),
        (r"(?:(?<=\b(?:19|20)\d\d)|(?<=\b24)(?=/7\b))/(?=\d)", ", "),  # a season, or "24/7"
        (r"(?<=\d) ?[x×*] ?(?=\d)", lambda _: word("×")),
        (r"(?<=\d) : (?=\d)" if keeps_digits else r"(?<=\d)(?: : |:)(?=\d)", word(":") or ", "),
        (rf"(?<![\d/]){FRACTION}|(?<=\d)( ?/ ?)(?=\d)", lambda match: word("/") if match[1] else None),
        (
            r"(?<![-=<>])[<>#](?= ?[−+]?\d)|(?<= )[<>](?= )|(?<![=&<>!])[=&](?![=&>])"
            r"|(?<=[\w)])\^(?=[\w(−])|[×÷±≈≠≤≥√∞§№]",
            lambda match: word(match[0]),
        ),
    ]


def _phone(match: Match, language: Table, numbers: Numbers, needs_cue: bool = False) -> str | None:
    groups = re.findall(r"\d+", match[0])
    is_cued = follows(match, language.pattern(r"(?i:\b{before_code})[.:]? ?"))
    if not is_cued and (needs_cue or len("".join(groups)) < _MIN_PHONE_DIGITS or set(groups[1:]) == {"000"}):
        return None
    comma = "、" if language.locale.language == "ja" else ", "
    said = comma.join(numbers.digits(group, language.longest_phone_group) for group in groups)
    return "+" * match[0].startswith("+") + said


def _series(match: Match, dot: str | None) -> str:
    """Reads a version or a list, or a date in a language without a table."""
    parts = [each.lstrip("0") or "0" for each in re.split("[.,]", match[0])]
    return (f" {dot} " if dot and "," not in match[0] else ", ").join(parts)
