"""The rules for any other language that ICU knows: numbers, with their currencies and units."""

import re
from functools import cache

from tts_core.text.spelling.numerals import MAX_DIGITS, formatted, number_words
from tts_core.text.spelling.rules import CIRCLED_NUMBER, Match, Rule, any_of, rewrite, table

_CURRENCIES = table(
    "€ EUR, $ USD, £ GBP, ¥ JPY, ₹ INR, ₽ RUB, ₩ KRW, ₺ TRY, ₴ UAH, ₪ ILS, ฿ THB, ₫ VND, R$ BRL, zł PLN"
)
_UNITS = table(
    "% percent, °C celsius, °F fahrenheit, ° degree, km|км kilometer, km/h|км/ч kilometer-per-hour, m meter,"
    "cm|см centimeter, mm|мм millimeter, kg|кг kilogram, g gram, mg|мг milligram, ml|мл milliliter, m² square-meter,"
    "km² square-kilometer, kWh kilowatt-hour"
)
_ORDINAL_ENDINGS = {
    "fr": table("er|e|ème|ᵉ masculine, re|ère feminine"),
    **dict.fromkeys(("es", "it", "pt"), table("º|.º masculine, ª|.ª feminine")),
    "ru": table("-й|-ый|-ой masculine, -я|-ая feminine, -е|-ое neuter, -го masculine-genitive"),
}
_YEARS_IN_HUNDREDS = ("de", "nl", "sv", "da", "nb")
_UNSPACED = ("ja", "th", "lo", "km", "my", "ko", "yue")  # Korean joins a counter to its number


def spell_numbers(text: str, language: str) -> str:
    return rewrite(text, _Numbers.of(language).rules, spaced=language.split("-")[0] not in _UNSPACED)


class _Numbers:
    def __init__(self, language: str) -> None:
        self._language, self._base = language, language.split("-")[0]
        group = "[. ]" if "," in formatted(0.5, "number", language) else ","
        self._grouped = rf"[1-9]\d{{0,2}}(?:,\d\d(?=,)){{0,5}}(?:(?:{group}|['’])\d{{3}})++(?!\d)"
        self._number = number = rf"(?<!\d)(?:{self._grouped}|\d++)(?:[.,]\d++)?"
        currency, endings = any_of(_CURRENCIES), _ORDINAL_ENDINGS.get(self._base)
        self.rules: list[Rule] = [
            CIRCLED_NUMBER,
            (rf"(?<![\d.,])(?!{self._grouped})\d++(?:[.,]\d++){{2,}}", self._series),
            (rf"(?P<sign>{currency}) ?(?P<number>{number})", self._with_unit),
            (r"(?<!\d)% ?(\d++(?:,\d++)?)", r"\1%"),  # as Turkish writes it
            (r"(?<![^\s(])[-−](?=\d)", self._minus),
            (rf"(?P<number>{number}) ?(?P<sign>{currency}|{any_of(_UNITS)})(?![^\W\d]|['’])", self._with_unit),
            *([(rf"(?<!\d)(\d{{1,6}})({any_of(endings)})(?!\w)", self._ordinal)] if endings else []),
            (r"(?<=\d):00(?!\d)", ""),
            (r"(?<=\d):(?=\d)", " "),
            (number, self._plain),
        ]

    @staticmethod
    @cache
    def of(language: str) -> "_Numbers":
        return _Numbers(language)

    def _parts(self, written: str) -> tuple[str, str]:
        whole = re.match(rf"{self._grouped}|\d+", written)
        assert whole
        return re.sub(r"\D", "", whole[0]), written[whole.end() + 1 :]

    def _digits(self, written: str) -> str:
        return ("" if self._base == "ja" else " ").join(number_words(int(digit), self._language) for digit in written)

    def _words(self, written: str, rule_set: str = "numbering") -> str:
        whole, places = self._parts(written)
        if len(whole) > MAX_DIGITS or (len(whole) > 1 and whole.startswith("0")) or len(whole + places) > MAX_DIGITS:
            return self._digits(whole + places)
        if not places.strip("0"):
            return number_words(int(whole), self._language, rule_set)
        return formatted(float(f"{whole}.{places}"), "spellout", self._language).replace("・", "点")

    def _plain(self, match: Match) -> str:
        if self._base in _YEARS_IN_HUNDREDS and re.fullmatch(r"1[1-9]\d\d", match[0]):
            return self._words(match[0], "numbering-year")
        return self._words(match[0])

    def _series(self, match: Match) -> str:
        """Reads a date such as 03.10.1990, or a version."""
        return ", ".join(each.lstrip("0") or "0" for each in re.split("[.,]", match[0]))

    def _with_unit(self, match: Match) -> str:
        """ICU writes "3 euros" with the right plural, and the words then take the number's place."""
        sign, (whole, places) = match["sign"], self._parts(match["number"])
        unit = f"currency/{_CURRENCIES[sign]}" if sign in _CURRENCIES else f"unit/{_UNITS[sign]}"
        cents = ""
        if sign in _CURRENCIES and len(places) == 2 and int(whole[-MAX_DIGITS:]):  # "deux euros cinquante"
            cents, places = f" {number_words(int(places), self._language)}" if int(places) else "", ""
        number = float(f"{whole[-MAX_DIGITS:]}.{places}0")
        phrase = formatted(number, f"number, ::{unit} unit-width-full-name group-off .### latin", self._language)
        words = self._words(match["number"]) if places else self._words(whole, "cardinal-masculine")
        phrase = re.sub(r"\d+(?:[.,٫]\d+)?", words, phrase, count=1) + cents
        return phrase.replace(" ", "") if self._base == "ja" else phrase

    def _minus(self, _: Match) -> str:
        return number_words(-7, self._language).replace(number_words(7, self._language), "")

    def _ordinal(self, match: Match) -> str:
        return number_words(int(match[1]), self._language, f"ordinal-{_ORDINAL_ENDINGS[self._base][match[2]]}")
