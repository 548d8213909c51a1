"""What CLDR knows of a language: its marks, plurals, names of units and currencies, and dates."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from tts_core.text.spelling.numerals import formatted, has_numbers, has_own, number_words
from tts_core.text.spelling.rules import with_plain_digits

_UNSPACED = ("ja", "th", "lo", "km", "my", "ko", "yue")  # Korean joins a counter to its number
_DIGITS = re.compile(r"\d+(?:[.,٫]\d+)?")
_PLURAL = "plural, zero{zero} one{one} two{two} few{few} many{many} other{other}"
_SHORT, _LONG = "unit-width-short", "unit-width-full-name"


@dataclass(frozen=True)
class Locale:
    code: str

    @property
    def language(self) -> str:
        return self.code.split("-")[0]

    @property
    def is_spaced(self) -> bool:
        return self.language not in _UNSPACED

    @cached_property
    def is_known(self) -> bool:
        """Whether CLDR has the language. If not, its names are the English ones."""
        return has_own(self.code, f"number, ::currency/INR {_LONG}")

    @cached_property
    def decimal_mark(self) -> str:
        return "," if "," in self._formatted(0.5, "number, ::latin") else "."

    @cached_property
    def minus_word(self) -> str:
        if not has_numbers(self.code):
            return "minus"
        return number_words(-7, self.code).replace(number_words(7, self.code), "").strip() or "minus"

    @cached_property
    def point_word(self) -> str | None:
        """The word between a number and its decimal places, unless the language counts tenths and hundredths."""
        three, one, two = (re.escape(number_words(digit, self.code)) for digit in (3, 1, 2))
        match = re.fullmatch(f"{three} ?(.+?) ?{one} ?{two}", number_words(3.12, self.code))
        return match[1] if match else None

    @cached_property
    def has_currency_first(self) -> bool:
        return self._phrase(5, "currency/EUR").endswith("#")

    def plural(self, value: float) -> str:
        return self._formatted(value, _PLURAL)

    def name(self, key: str, value: float) -> str:
        """Returns a phrase such as "# kilometres" for a unit such as `kilometer` or a currency such as `EUR`."""
        return re.sub("[₠-⃀]", "", self._phrase(value, f"{_skeleton(key)} {_LONG}"))  # Turkish keeps its ₺

    def symbol(self, key: str) -> str:
        return self._phrase(5, f"{_skeleton(key)} {_SHORT}").strip("# ")

    def scale(self, power: int, value: float, width: str = "long") -> str:
        """Returns a phrase such as "# millions" for `value` times a power of ten."""
        return self._phrase(value * 10**power, f"compact-{width}")

    def counts_in(self, power: int, width: str = "long") -> bool:
        """Whether the language has a word for that power of ten. Hindi and Japanese have none for a million."""
        return _DIGITS.findall(self._formatted(2 * 10**power, f"number, ::compact-{width} latin")) == ["2"]

    def date(self, month: int, style: str) -> str:
        """Returns a date of that month in a style of ICU's, with the fields {day} and {year} to fill in."""
        written = self._formatted(datetime(2025, month, 18, 12), f"date, {style}")
        return written.replace("2025", "{year}").replace("18", "{day}")

    def weekdays(self, style: str) -> list[str]:
        return [self._formatted(datetime(2025, 4, day, 12), f"date, {style}") for day in range(7, 14)]

    def _phrase(self, value: float, skeleton: str) -> str:
        return _DIGITS.sub("#", self._formatted(value, f"number, ::{skeleton} .### group-off latin"), count=1)

    def _formatted(self, value: float | datetime, style: str) -> str:
        return with_plain_digits(formatted(value, style, self.code if self.is_known else "en"))


def _skeleton(key: str) -> str:
    return f"currency/{key}" if key.isupper() else f"unit/{key}"
