"""Rewriting rules, which are applied to a text one after another."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache, partial

Match = re.Match[str]
Rule = tuple[str, str | Callable[[Match], str | None]]
"""A pattern, and its words: a template, or a function that returns None to leave the match as it is."""

_CONTEXT_CHARS = 60
_PLAIN_SIGNS = {"％": "%", "٪": "%", "＄": "$", "￥": "¥", "￡": "£", "￦": "₩", "℃": "°C", "℉": "°F", "⁄": "/"}


def rewrite(text: str, rules: Iterable[Rule], spaced: bool = True) -> str:
    """With `spaced`, new words are set apart from any letter or digit that they touch."""
    for pattern, words in rules:
        text = _compiled(pattern).sub(partial(_words, words=words, spaced=spaced), text)
    return text


def follows(match: Match, pattern: str) -> bool:
    """Returns whether the text before the match ends with `pattern`."""
    start = match.start()
    return _compiled(f"(?:{pattern})$").search(match.string, max(start - _CONTEXT_CHARS, 0), start) is not None


def precedes(match: Match, pattern: str) -> bool:
    return _compiled(pattern).match(match.string, match.end()) is not None


def any_of(words: Iterable[str]) -> str:
    """Returns a pattern for any of the words, which tries the longest first. With no words, it matches nothing."""
    return f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True))) or '(?!)'})"


def table(entries: str) -> dict[str, str]:
    """Parses "km kilometer, lb|lbs pound" into a dictionary from each written form to its words."""
    pairs = (entry.strip().split(" ", 1) for entry in entries.split(",") if entry)
    return {written: words for forms, words in pairs for written in forms.split("|")}


def with_plain_digits(text: str) -> str:
    """Returns the text with ASCII for the digits of any script, for Ⅷ, and for the wide forms of % and $."""
    return text if text.isascii() else text.translate(_PlainDigits())


class _PlainDigits(dict[int, str]):
    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char.isdecimal():
            return str(int(char))
        if "\u2160" <= char <= "\u217f":
            return unicodedata.normalize("NFKC", char).upper()
        return _PLAIN_SIGNS.get(char, char)


def as_slashed(match: Match) -> str:
    """Writes a fraction such as ½ with digits and a slash."""
    return unicodedata.normalize("NFKC", match[0]).replace("⁄", "/")


def _as_formula(match: Match) -> str | None:
    return re.sub(r"(?<=\d)x", " x", match[0]).replace(" - ", " − ") if "=" in match[0] else None


_TERM = r"(?:\d{1,9}(?:[.,]\d{1,9})?[a-z]?|[a-z])(?:\^\d|[²³])?(?!\w)"
EQUATION: Rule = (rf"(?<![\w.,]){_TERM}(?: [-+*×/=] {_TERM})+", _as_formula)
"""In "3x - 1 = 5", the hyphen is no dash, and "3x" is not "three times"."""
VULGAR_FRACTION = "[¼-¾⅐-⅞]"
CIRCLED_NUMBER: Rule = ("[①-⒛⓪-⓾❶-➓㉑-㉟㊱-㊿]", lambda match: f"{unicodedata.numeric(match[0]):.0f}")
_compiled = cache(re.compile)


def _words(match: Match, words: str | Callable[[Match], str | None], spaced: bool) -> str:
    new = match.expand(words) if isinstance(words, str) else words(match)
    if new is None or new == match[0]:
        return match[0]
    before, after = match.string[match.start() - 1 : match.start()], match.string[match.end() : match.end() + 1]
    left, right = (spaced and pair.isalnum() and len(pair) == 2 for pair in (before + new[:1], new[-1:] + after))
    left = left and not (new[:1] + match[0][:1]).isdecimal()  # digits that stay are set apart when they are read
    return " " * left + new + " " * right
