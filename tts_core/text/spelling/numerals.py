"""Numbers as words in many languages, from the Unicode CLDR's rules in ICU."""

import os
from datetime import datetime
from functools import cache

from icu4py.messageformat import MessageFormat

MAX_DIGITS = 15
"""Longer numbers are read digit by digit. ICU's rules end soon after."""


def formatted(value: float | datetime, style: str, language: str) -> str:
    """Formats the value in one of ICU's styles, such as `spellout` or `number, ::percent`."""
    text = _message(style, language).format({"n": value})
    return " ".join(text.translate(dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u061c"))).split())


def number_words(number: float, language: str, rule_set: str = "numbering") -> str:
    """A language that lacks the rule set, such as `ordinal-feminine`, gives its plain number."""
    return formatted(number, f"spellout,%spellout-{rule_set}", language)


@cache
def has_numbers(language: str) -> bool:
    return language.split("-")[0] == "en" or (
        has_own(language, "spellout") and not any(map(str.isdecimal, number_words(73, language)))
    )


def has_own(language: str, style: str) -> bool:
    """ICU answers for a language that it does not know in that of the user's environment, or else in English."""
    sample = formatted(73, style, language)
    environment = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG", "")
    is_users = environment.replace(".", "_").split("_")[0] == language.split("-")[0]
    return sample != formatted(73, style, "en") and (is_users or sample != formatted(73, style, "qaa"))


@cache
def _message(style: str, language: str) -> MessageFormat:
    return MessageFormat(f"{{n, {style}}}", language.replace("-", "_"))
