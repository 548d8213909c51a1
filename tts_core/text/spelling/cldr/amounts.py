"""Money and measures. Their symbols become nouns, and their numbers stay digits, to agree with those nouns later."""

import re
from collections.abc import Callable
from functools import partial

from tts_core.text.spelling.cldr.notation import QUANTITY, RANGE, value_of
from tts_core.text.spelling.cldr.numbers import Numbers
from tts_core.text.spelling.cldr.table import Table
from tts_core.text.spelling.rules import Match, Rule, any_of, precedes, table

_CURRENCIES = table(
    "€ EUR, $|US$|U$S USD, £ GBP, ¥ JPY, ₹ INR, ₽ RUB, ₩ KRW, ₺ TRY, ₴|грн UAH, ₪ ILS, ฿ THB, ₫ VND, R$ BRL, zł PLN,"
    "₱ PHP, ₸ KZT, ₼ AZN, ₾ GEL, ֏ AMD, ৳ BDT, ₮ MNT, ₡ CRC, ₲ PYG, ₵ GHS, ₭ LAK, C$|CA$ CAD, A$|AU$ AUD,"
    "₦ NGN, MX$ MXN"
)
_OTHER_CODES = "CHF CNY SEK NOK DKK ISK CZK HUF RON BGN BYN ARS CLP COP UYU DOP IDR MYR SAR AED EGP NZD HKD SGD TWD"
_UNITS = table(
    "% percent, ‰ permille, °C|ºC celsius, °F|ºF fahrenheit, ° degree, km kilometer, m meter, cm centimeter,"
    "mm millimeter, km/h kilometer-per-hour, m/s meter-per-second, m²|m2 square-meter, km²|km2 square-kilometer,"
    "cm² square-centimeter, m³|m3 cubic-meter, cm³ cubic-centimeter, kg|Kg kilogram, g gram, mg milligram,"
    "µg|μg microgram, l|L liter, ml|mL milliliter, cl centiliter, dl deciliter, h hour, min minute, ms millisecond,"
    "W watt, kW kilowatt, MW megawatt, GW gigawatt, kWh kilowatt-hour, V volt, Hz hertz, kHz kilohertz, MHz megahertz,"
    "GHz gigahertz, kB|KB kilobyte, MB megabyte, GB gigabyte, TB terabyte, Mbit/s|Mbps megabit-per-second,"
    "kcal kilocalorie, hPa hectopascal, tbsp tablespoon, tsp teaspoon"
)
_MONEY_SCALES = table("k|K 3, M 6, B|bn 9")
_MIN_SCALE_CHARS = 3  # CLDR's shorter ones, such as M, mean other things too
_WORD_END = r"(?![\w\u0900-\u0963\u0966-\u0dff])"  # the vowel signs of India's scripts are not in \w


class Amounts:
    def __init__(self, language: Table, numbers: Numbers) -> None:
        self._table, self._locale, self._numbers = language, language.locale, numbers
        self._names, self._coins, self._signs = map(table, (language.names, language.coins, language.signs))
        symbols = self._symbols() | table(language.symbols)
        self._currencies = {symbol: key for symbol, key in symbols.items() if key.isupper()}
        self._units = {symbol: key for symbol, key in symbols.items() if key.islower()}
        self._scales = {symbol: key for symbol, key in symbols.items() if key.isdecimal()}
        self._word_end = _WORD_END if self._locale.is_spaced else "(?![A-Za-z])"
        self.symbol = any_of(self._units | self._currencies)

    @property
    def rules(self) -> list[Rule]:
        currency, end = any_of(self._currencies), self._word_end
        amount = rf"(?P<amount>[−+]?{QUANTITY}(?:{RANGE}[−+]?{QUANTITY})?)"
        scale = rf"(?P<scale>(?: ?{self._scale_words()}{end}){{0,2}})"
        per = rf"(?: ?/ ?(?:(?P<per>{any_of(self._units)}){end}|(?P<per_word>(?=[^\W\d]{{3}}|100 ?[kgm]))))?"
        sign = any_of(symbol for symbol in self._currencies if not symbol[0].isalpha() or symbol.isascii())
        is_first = "" if self._locale.has_currency_first else rf"(?:(?<!\d )|(?={sign}\d))"  # in "2020 € 5"
        before = rf"(?<![A-Za-z\d]){is_first}(?P<symbol>{sign}) ?"
        money_scale = any_of(_MONEY_SCALES)
        return [
            (r"(?<=\d) ?([°º]) (?=[CF]\b)", r"\1"),
            (r"(?<!\d)(?<!\d )% ?(\d++(?:,\d++)?)", r"\1%"),  # as Turkish writes it
            (r"(?<![\d.,])(\d++)€(\d\d)\b", r"\1,\2 €"),
            (rf"([−+])({sign}) ?(?=\d)", r"\2\1"),
            (rf"({sign}) ?({QUANTITY}){RANGE}\1 ?", rf"\1\2{RANGE}"),
            (rf"{amount} ?(?P<symbol>{any_of(self._scales)}){end}", self._scaled),
            (rf"{amount} ?(?P<symbol>{money_scale})(?= ?{currency}{end})", self._scaled),
            (rf"(?P<currency>{sign} ?){amount} ?(?P<symbol>{money_scale}){end}", self._scaled),
            (rf"{before}{amount}{scale}(?: ?(?P<code>{any_of(self._currencies.values())}){end})?{per}", self._named),
            (
                rf"(?<![A-Za-z]){amount}{scale}(?: {self._signs.get('of', '(?!)')} | ?)(?P<symbol>{self.symbol})"
                rf"(?:(?<=[%‰$£¥₠-⃀])|{end}(?!(?<=[\d ]\w)(?:['’]|-\w|\.\w))){per}",
                self._named,
            ),
            (
                any_of(symbol for symbol in self._currencies | self._units if re.search("[%‰$£¥₠-⃀]", symbol)),
                self._bare,
            ),
        ]

    def _symbols(self) -> dict[str, str]:
        """Returns the international symbols, and the language's own, such as км, or $ for the Mexican peso."""
        codes = [*dict.fromkeys(_CURRENCIES.values()), *_OTHER_CODES.split()]
        symbols = _CURRENCIES | {code: code for code in codes}
        if not self._locale.is_known:
            return symbols
        own = {self._locale.symbol(key): key for key in (*codes, *dict.fromkeys(_UNITS.values()))}
        for power in (3, 6, 9):
            short = self._locale.scale(power, 2, "short").strip("# ")
            if len(short) >= _MIN_SCALE_CHARS and self._locale.counts_in(power, "short"):
                own[short] = str(power)
        own |= {symbol.removesuffix("."): key for symbol, key in own.items()}
        own = {symbol: key for symbol, key in own.items() if len(symbol) > 1 or (symbol and not symbol.isalpha())}
        return symbols | (own if self._locale.is_spaced else {}) | _UNITS

    def _scale_words(self) -> str:
        phrases = {self._locale.scale(power, value) for power in range(3, 13) for value in (1, 1.5, 2, 5)}
        words = any_of(filter(None, {phrase.strip("# ") for phrase in phrases}))
        return self._table.pattern("(?:{scale}|") + f"(?i:{words}))"

    def _scaled(self, match: Match) -> str:
        power, value = int((_MONEY_SCALES | self._scales)[match["symbol"]]), _last_value(match["amount"])
        phrase = self._declined(partial(self._locale.scale, power), value if value < 1000 else 100 + value % 100, match)
        amount = phrase.replace("#", match["amount"])
        if not self._locale.counts_in(power) or "#" not in phrase:
            amount = RANGE.join(_times_ten_to(power, each) for each in match["amount"].split(RANGE))
        return (match.groupdict().get("currency") or "") + amount + self._stop(match)

    def _named(self, match: Match) -> str | None:
        symbol = match.groupdict().get("code") or match["symbol"]
        key, scale = (self._units | self._currencies)[symbol], match["scale"]
        amount = re.sub("[.,]", self._locale.decimal_mark, match["amount"])
        if not (name := self._name(symbol)) or self._is_word(match):
            return None
        cents = re.fullmatch(r"([−+]?[\d_]+)[.,](\d\d?)", amount) if key.isupper() and not scale else None
        if cents and (key in self._coins or not int(cents[2])):
            said = self._with_cents(cents[1], int(cents[2].ljust(2, "0")), name, self._coins.get(key, ""), match)
        else:
            said = self._counted(amount, scale, name, match)
        if precedes(match, f"(?i: ?{re.escape(noun := name(_last_value(amount)).strip('# '))}){self._word_end}"):
            said = said.removesuffix(noun).rstrip()  # R$ 5 reais
        said = self._numbers.repaired(said + self._per(match), "amount")
        return (said.replace(" ", "") if self._locale.language == "ja" else said) + self._stop(match)

    def _counted(self, amount: str, scale: str, name: Callable[[float], str], match: Match) -> str:
        value, is_millions = _last_value(amount), amount.replace("_", "").endswith("000000")
        if scale:
            phrase, is_millions = name(100), scale.strip() != self._locale.scale(3, 2).strip("# ")
        elif "/" in amount and value < 1:  # a part of one, which is in the genitive where there are cases
            phrase, is_millions = name(1.5 if self._table.cases else 1), amount != "1/2"
        else:
            phrase = self._declined(name, value, match)
        of = f" {self._signs['of']}" if is_millions and "of" in self._signs and "# " in phrase else ""
        return (phrase if "#" in phrase or amount.isdecimal() else name(100)).replace("#", amount + scale + of)

    def _with_cents(self, whole: str, cents: int, name: Callable[[float], str], coin: str, match: Match) -> str:
        said = self._counted(whole, "", name, match)
        if not cents:
            return said
        coin = self._declined(lambda value: f"# {self._numbers.plural_form(coin, value)}", cents, match).strip("# ")
        if not value_of(whole.lstrip("−+")):
            return f"{whole.rstrip('0_')}{cents} {coin}"
        return self._table.money.format(whole=said, cents=cents, coin=coin)

    def _name(self, symbol: str) -> Callable[[float], str] | None:
        """Returns the symbol's phrase for any value, or None if CLDR has only the symbol itself."""
        key = (self._units | self._currencies)[symbol]
        names_country = key.isupper() and re.search("[A-Z]{2}", symbol)
        if key in self._names and not names_country:
            return lambda value: f"# {self._numbers.plural_form(self._names[key], value)}"
        is_named = key.isupper() or self._locale.name(key, 5).strip("# ") not in (*_UNITS, "٪")
        return partial(self._locale.name, key) if is_named else None

    def _declined(self, name: Callable[[float], str], value: float, match: Match) -> str:
        """Returns the phrase in the case that a preposition calls for. CLDR's forms for 1.5 and 5 are genitives."""
        case = self._numbers.case(self._numbers.context(match, f"{value:.0f}", match.end("amount")))
        is_one = self._locale.plural(value) == "one"
        if not case or value % 1:
            return name(value)
        if case == "genitive":
            return name(1.5 if is_one else 5)
        for pattern, ending in self._table.noun_endings.get(case + "-one" * is_one, {}).items():
            phrase, count = re.subn(pattern, ending, name(1 if is_one else 2), count=1)
            if count:
                return phrase
        return name(value)

    def _per(self, match: Match) -> str:
        if match["per"] is None and match["per_word"] is None:
            return ""
        name = match["per"] and self._name(match["per"])
        return f" {self._signs.get('per', '/')} {name(1).strip('# ') if name else match['per'] or ''}"

    def _bare(self, match: Match) -> str | None:
        return name(100).strip("# ") if (name := self._name(match[0])) else None

    def _is_word(self, match: Match) -> bool:
        """Returns whether a symbol that is also a word, as the Italian "ha" is, has more words after it."""
        is_listed = re.fullmatch(self._table.pattern("{also_words}"), match["symbol"]) is not None
        return is_listed and precedes(match, self._table.pattern(r" (?!{after_units}\b)\w"))

    def _stop(self, match: Match) -> str:
        return self._table.stop(match, before_capitals="opener" not in self._table.words)


def _times_ten_to(power: int, number: str) -> str:
    whole, _, places = number.replace(",", ".").partition(".")
    return re.sub(r"(?<![\d_])0+(?=\d)", "", whole + places[:power].ljust(power, "0"))


def _last_value(amount: str) -> float:
    return value_of(amount.split(RANGE)[-1].lstrip("−+"))
