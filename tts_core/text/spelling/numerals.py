"""Numbers as words in many languages, from the Unicode CLDR's rules in ICU."""

from functools import cache

from icu4py.messageformat import MessageFormat

MAX_DIGITS = 15
"""Longer numbers are read digit by digit. ICU's rules end soon after."""


def formatted(number: float, style: str, language: str) -> str:
    """Formats the number in one of ICU's styles, such as `spellout` or `number, ::percent`."""
    text = _message(style, language).format({"n": number})
    return " ".join(text.replace("\u00ad", "").replace("\u200b", "").split())


def number_words(number: int, language: str, rule_set: str = "numbering") -> str:
    """A language that lacks the rule set, such as `ordinal-feminine`, gives its plain number."""
    return formatted(number, f"spellout,%spellout-{rule_set}", language)


@cache
def has_numbers(language: str) -> bool:
    """ICU answers for a language that it does not know as it does for a made-up one, or in digits."""
    words = number_words(73, language)
    return language.startswith("en") or (words != number_words(73, "qaa") and not any(map(str.isdecimal, words)))


@cache
def _message(style: str, language: str) -> MessageFormat:
    return MessageFormat(f"{{n, {style}}}", language.replace("-", "_"))
