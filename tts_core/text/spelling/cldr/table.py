"""What CLDR lacks for a language, from its file in `tables`. docs/normalising.md describes the format."""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tts_core.text.spelling.cldr.locale import Locale
from tts_core.text.spelling.rules import Match, any_of, precedes

_FOLDER = Path(__file__).parent / "tables"
TABLE_LANGUAGES = frozenset(path.stem for path in _FOLDER.glob("*.toml"))

CAPITAL = "(?-i:[A-ZÀ-ÖØ-ÞĆŁŚŹŻА-ЯЁ])"
_COMMON_WORDS = {
    "any": r"[^<>]+",
    "capital": CAPITAL,
    "day": r"0?[1-9] [12]\d 3[01]",
    "hour": r"[01]?\d 2[0-4]",
    "roman": "(?-i:[IVX]+)",
    "year": r"1\d{3} 20\d\d",
}
_INTEGER = r"(?:(?!0\d)[\d_]+)"
_TEXT_END = r"""["”“»’')\]]*$"""


@dataclass(frozen=True)
class Table:
    """Every field is optional. A string such as "km kilometer, lb|lbs pound" maps written forms to what they mean."""

    locale: Locale
    words: dict[str, str] = field(default_factory=dict)
    """Lists of patterns, separated by spaces, to which other patterns refer as {name}."""

    abbreviations: str = ""
    closing_abbreviations: str = ""
    """Those that end a sentence if a capital follows."""
    titles: str = ""
    """Abbreviations that count only before a name."""
    labels: str = ""
    """Abbreviations that count only before a number."""
    rewrites: dict[str, str] = field(default_factory=dict)
    """Patterns with their replacements, which bring local ways of writing into the common ones."""

    signs: str = ""
    """The words for signs, and for `to` in a range, `per` in a rate, `of` after millions, and `and` in 2½."""
    symbols: str = ""
    """Local symbols, each for a unit's name in CLDR, a currency's code, or a power of ten."""
    names: str = ""
    """Everyday names in place of CLDR's, as one/other or one/few/many/fraction."""
    coins: str = ""
    money: str = "{whole} {cents}"
    noun_endings: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each case, patterns that make it from a unit's form after 2, or with "-one" from its form after 1."""

    date: str = ""
    time: list[str] = field(default_factory=list)
    """A time on the hour, and one with minutes."""
    fraction: list[str] = field(default_factory=list)
    """The rule set of a numerator, and the forms of a denominator."""
    denominators: str = ""
    longest_places: int = 0
    """Decimal places are read as one number up to this many, and otherwise digit by digit."""
    longest_phone_group: int = 0

    endings: str = "(?!)"
    """The pattern of what may be written on to a number to give its form, as in 1er."""
    forms: dict[str, str] = field(default_factory=dict)
    genders: dict[str, str] = field(default_factory=dict)
    cases: dict[str, str] = field(default_factory=dict)
    """These three map cues to what they settle. The first cue that fits the number's context wins."""
    repairs: list[list[str]] = field(default_factory=list)
    """Corrections of CLDR's words: a pattern of rule sets, a pattern of words, and its replacement."""

    @classmethod
    def of(cls, locale: Locale) -> "Table":
        if locale.language not in TABLE_LANGUAGES:
            return cls(locale)
        return cls(locale, **tomllib.loads((_FOLDER / f"{locale.language}.toml").read_text("utf-8")))

    def pattern(self, written: str) -> str:
        """Returns a regular expression, with an integer for #, and its list for each {name}."""

        def listed(match: Match) -> str:
            choices = re.sub(r"\|?\s+", "|", self._words.get(match[1], "(?!)").strip())
            return f"(?:{self.pattern(choices)})"

        return re.sub(r"\{([a-z_]+)\}", listed, written.replace("#", _INTEGER))

    def stop(self, match: Match, before_capitals: bool = False) -> str:
        """Returns "." if the match ends in a dot that also ends the sentence."""
        opener = CAPITAL if before_capitals else self.pattern(r"{opener}\b")
        return "." if match[0].endswith(".") and precedes(match, f'{_TEXT_END}| ["“„«¿¡(]?{opener}') else ""

    @cached_property
    def _words(self) -> dict[str, str]:
        months = {self.locale.date(month, style) for month in range(1, 13) for style in ("MMMM", "LLLL")}
        return _COMMON_WORDS | {"month": any_of(months).replace("\\ ", r"\s")} | self.words
