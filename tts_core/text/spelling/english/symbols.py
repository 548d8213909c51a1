"""Symbols that are read as words."""

import unicodedata

from tts_core.text.spelling.english.numbers import ordinal
from tts_core.text.spelling.rules import Match, Rule, any_of, follows, precedes, table

_SYMBOLS = table(
    "& and, + plus, = equals, % percent, @ at, × times, ÷ divided by, ± plus or minus, ≈ approximately, ° degrees,"
    "≠ is not equal to, ≤ is less than or equal to, ≥ is greater than or equal to, § section, № number, © copyright,"
    "√ the square root of, ∞ infinity, − minus, $ dollar, € euro, £ pound"
)


def _symbol(match: Match) -> str | None:
    """One that belongs to an amount is left to the rules for amounts."""
    is_unit = match[0] in "%°$€£" and follows(match, r"\d(?:[kKMB]| \w+illion)? ?")
    return None if is_unit or (match[0] in "$€£" and precedes(match, r" ?\.?\d")) else _SYMBOLS[match[0]]


def _power(match: Match) -> str | None:
    if follows(match, r"\d[ -]?m|/[a-z]"):
        return None  # a unit
    number = int(unicodedata.normalize("NFKC", match[0]).replace("−", "-"))
    return {2: "squared", 3: "cubed"}.get(number) or f"to the {'negative ' * (number < 0)}{ordinal(abs(number))}"


def _comparison(match: Match) -> str:
    return f"{'less' if '<' in match[0] else 'greater'} than{' or equal to' * ('=' in match[0])}"


EMPHASIS: Rule = (r"(?<![\w*])(\*{1,3})(?=[^\s*\d])([^*]{1,300}?)(?<=\S)\1(?![\w*])", r"\2")  # Markdown's
SYMBOL_RULES: list[Rule] = [
    (r"(?<=\b[A-G])#", "sharp"),
    (r"(?<!\w)#(?=[^\W\d])", "hashtag"),
    (r"(?<![&#])#(?= ?\d)", lambda match: "pound" if follows(match, r"(?i:press|dial|enter) ") else "number"),
    (r"(?<=\d) ?\* ?(?=\d)", " times "),
    (r"(?<=\d) / (?=\d)", " divided by "),
    (r"(?<=[\w)])\^([23])\b(?!\.\d)", lambda match: " squared" if match[1] == "2" else " cubed"),
    (r"(?<=[\w)])\^(?=[\w(−])", " to the power of "),
    (
        r"""(?<![^\s("“'‘])(?<!\* )[*#](?![^\s\d.,;:!?)"”'’]| \*)""",
        lambda match: "star" if match[0] == "*" else "pound",
    ),
    (r"(?:(?<=\d)|(?<=\b[a-z]))⁻?[⁰¹²³⁴-⁹]{1,3}", _power),
    (r"[₀-₉]+", lambda match: unicodedata.normalize("NFKC", match[0])),
    (r"~ ?(?=[\d$€£]|negative)", "approximately "),
    (r"(?<![-=])[<>]=?(?= ?[\d$€£])|(?<= )[<>]=?(?= \w)", _comparison),
    (r"\+\+", "plus plus"),
    (rf"(?<![=+&%@$]){any_of(_SYMBOLS)}(?![=+&%@>])", _symbol),
]
