"""Amounts: ranges, money, units, fractions, ordinals and plain numbers."""

import re

from tts_core.text.spelling.english.context import is_attributive, kept_stop
from tts_core.text.spelling.english.numbers import INTEGER, NUMBER, cardinal, decimal, digits, fraction, ordinal, plural
from tts_core.text.spelling.numerals import MAX_DIGITS
from tts_core.text.spelling.rules import (
    EQUATION,
    VULGAR_FRACTION,
    Match,
    Rule,
    any_of,
    as_slashed,
    follows,
    precedes,
    table,
)

# In these tables, "~" marks where the plural's s goes, and "/" separates a singular from an irregular plural.
_CURRENCIES = table(
    "$ dollar~, US$|USD US dollar~, A$|AU$|AUD Australian dollar~, C$|CA$|CAD Canadian dollar~,"
    "HK$|HKD Hong Kong dollar~, NZ$|NZD New Zealand dollar~, R$|BRL real/reais, €|EUR euro~, £|GBP pound~, ¥|JPY yen,"
    "CNY|RMB yuan, ₹|INR|Rs|Rs. rupee~, ₽|RUB ruble~, ₩|KRW won, CHF Swiss franc~, ₺ lira, ₪ shekel~, ₴ hryvnia~,"
    "₦ naira, ₱ peso~, ₫ dong, ฿ baht, ₿|BTC bitcoin"
)
_COINS = {"dollar~": "cent~", "euro~": "cent~", "pound~": "penny/pence", "rupee~": "paisa/paise", "ruble~": "kopeck~"}
_SCALES = table("k|K thousand, m|M|mn|MM million, b|B|bn billion, T|tn trillion")
_UNITS = table(
    "% percent, ‰ per mille, ¢ cent~, °|º degree~, °C|ºC degree~ Celsius, °F|ºF degree~ Fahrenheit, km kilometer~,"
    "m meter~, cm centimeter~, mm millimeter~, µm|μm micrometer~, nm nanometer~, mi mile~, yd|yds yard~, ft foot/feet,"
    "inch inch/inches,"
    "kg|kgs kilogram~, g gram~, mg milligram~, µg|μg|mcg microgram~, lb|lbs pound~, oz ounce~, L|l liter~,"
    "ml|mL milliliter~, gal gallon~, tsp teaspoon~, tbsp tablespoon~, h|hr|hrs hour~, min|mins minute~,"
    "s|sec|secs second~, ms millisecond~, µs|μs microsecond~, ns nanosecond~, yr|yrs year~, wk|wks week~,"
    "mph mile~ per hour, kph|kmh kilometer~ per hour, mpg mile~ per gallon, rpm revolution~ per minute,"
    "bpm beat~ per minute, fps frame~ per second, Hz hertz, kHz kilohertz, MHz megahertz, GHz gigahertz, dB decibel~,"
    "kB|KB kilobyte~, MB megabyte~, GB gigabyte~, TB terabyte~, kbps|Kbps kilobit~ per second,"
    "Mbps megabit~ per second, Gbps gigabit~ per second, W watt~, kW kilowatt~, MW megawatt~, GW gigawatt~,"
    "kWh kilowatt hour~, V volt~, kV kilovolt~, mA milliamp~, mAh milliamp hour~, Ω ohm~, hp horsepower,"
    "kcal kilocalorie~, kJ kilojoule~, kPa kilopascal~, hPa hectopascal~, ha hectare~, px pixel~"
)
# People type these in either case, and neither means anything else after a number.
_ANY_CASE = (
    "km cm kg kgs mg ml lb lbs oz mph kph mpg rpm bpm fps Hz kHz MHz GHz dB kB MB GB TB kbps Mbps Gbps kW kWh mAh kcal"
    " tsp tbsp hrs mins ft"
)
_UNITS |= {cased(unit): _UNITS[unit] for unit in _ANY_CASE.split() for cased in (str.lower, str.upper, str.capitalize)}
_PERIODS = table("mo|month month, hour hour, day day, week week, year year, night night, person person, item item")
_POWERS = {"²": "square", "2": "square", "³": "cubic", "3": "cubic", "sq": "square", "cu": "cubic"}
_DOTTED_UNITS = ("ft", "lb", "lbs", "oz", "mi", "yd", "min", "mins", "hr", "hrs", "sec", "tsp", "tbsp", "gal", "yrs")

_CURRENCY = rf"(?:(?<![A-Za-z]){any_of(_CURRENCIES)}|[$€£¥₹])"
_SCALE = rf"(?:{any_of(_SCALES)}\b| (?i:thousand|[mb]illion|trillion|lakh|crore|bn)\b)"
_UNIT = any_of(_UNITS)
_PER = rf"(?: ?/ ?(?P<per>{any_of([*_UNITS, *_PERIODS])}|[a-z]{{3,}})(?P<per_power>[²³])?(?!\w))?"
_AMOUNT = rf"(?P<amount>(?:{NUMBER} to )?{NUMBER})"
# The "to" of "$5 to 10 people" is not that of a range of prices.
_UPPER_PRICE = rf" to {NUMBER}(?![%:]| ?[ap]\.?m\b| (?!thousand|\w+illion|(?:per|each|an?|for|in|at|and|or)\b)[a-z])"
_COMMON_DENOMINATORS = (*range(2, 11), 12, 16, 32, 64, 100, 1000)


def _named(name: str, is_one: bool) -> str:
    singular, _, irregular = name.partition("/")
    return singular.replace("~", "") if is_one else irregular or singular.replace("~", "s")


def _amount(match: Match) -> str:
    return " to ".join(map(decimal, match["amount"].split(" to ")))


def _per(match: Match) -> str:
    if not (written := match["per"]):
        return ""
    name = _named(_UNITS.get(written) or _PERIODS.get(written, written), is_one=True)
    return f" per {name}" + {"²": " squared", "³": " cubed"}.get(match["per_power"], "")


def _money(match: Match) -> str:
    name, amount, scale = _CURRENCIES[match["currency"]], match["amount"], (match["scale"] or "").strip()
    whole, _, places = amount.partition(".")
    coin, as_adjective = _COINS.get(name.split()[-1]), is_attributive(match)
    if scale or " " in amount or len(places) not in (1, 2) or not coin:
        words = _amount(match)
        words = re.sub("( point)?( zero)+$", "", words) if "." in amount.split()[-1] else words
        words = f"{words} {_SCALES.get(scale, scale)}".rstrip()
        return f"{words} {_named(name, as_adjective or words == 'one')}{_per(match)}"
    cents, parts = int(places.ljust(2, "0")), []
    if whole.strip("0") or not cents:
        parts.append(f"{decimal(whole or '0')} {_named(name, as_adjective or whole == '1')}")
    if cents:
        parts.append(f"{cardinal(cents)} {_named(coin, as_adjective or cents == 1)}")
    return " and ".join(parts) + _per(match)


def _measure(match: Match) -> str | None:
    unit, amount, power = match["unit"], match["amount"], match["prefix"] or match["power"]
    if unit == "s" and not match["gap"] and not match["per"] and "." not in amount:
        return None  # "the 90s", "in 2s and 3s"
    if unit in ("L", "V", "W") and match["gap"] and precedes(match, "-"):
        return None  # "2 V-necks"
    scale = match["scale"] or ""
    if scale and not match["gap"]:
        return None  # "3 millions"
    name = _named(_UNITS[unit], (amount == "1" and not scale) or match["gap"] == "-" or is_attributive(match))
    stop = (kept_stop(match) if unit in _DOTTED_UNITS else ".") if match[0].endswith(".") else ""
    return f"{_amount(match)}{scale} {f'{_POWERS[power]} ' if power else ''}{name}{_per(match)}{stop}"


def _height(match: Match) -> str:
    feet = f"{decimal(match[1])} {_named('foot/feet', match[1] == '1')}"
    return f"{feet} {decimal(match[2])} {_named('inch/inches', match[2] == '1')}"


def _inches(match: Match) -> str | None:
    if match[2] in '"”' and follows(match, r'(?:“|(?<!\S)")[^"”]*'):
        return None  # it closes a quotation
    return f"{match[1]} {_named(_UNITS['ft' if match[2] == '′' else 'inch'], match[1] == '1' or is_attributive(match))}"


def _range(match: Match) -> str | None:
    first, dash, last = match["first"], match["dash"], match["last"]
    if dash == " - " and not match["suffix"] and float(first.replace(",", "")) >= float(last.replace(",", "")):
        return None
    return match[0].removesuffix(dash) + (" " if first == last and not match["suffix"] else " to ")


def _fraction(match: Match) -> str | None:
    whole, numerator, denominator, unit = match[1], int(match[2]), int(match[3]), match[4]
    is_score = follows(match, r"(?i:\b(?:rat|scor)(?:e[ds]?|ing)) (?:it |of )?")
    if numerator >= denominator or denominator not in _COMMON_DENOMINATORS or is_score:
        return None
    said = fraction(numerator, denominator)
    if whole:
        part = _with_article(said.removeprefix("one ")) if numerator == 1 else said
        return f"{cardinal(int(whole))} and {part}" + (f" {_named(_UNITS[unit], is_one=False)}" if unit else "")
    return f"{said} of {_with_article(_named(_UNITS[unit], is_one=True))}" if unit else said


def _with_article(noun: str) -> str:
    return f"an {noun}" if re.match("[aeio]|hour", noun) else f"a {noun}"


def _spaced_thousands(match: Match) -> str | None:
    """Tells "12 000" from "in 12 300 cases"."""
    return match[0].replace(" ", ",") if re.search(r" (0|500|\d+ )", match[0]) else None


def _cross(match: Match) -> str | None:
    if "×" in match[0] or precedes(match, r"[\d.]+ ?(?:=|is\b|equals)"):
        return " times "
    return None if follows(match, r"\b0") else " by "  # 0x1F


def _times(match: Match) -> str | None:
    """Tells "2x faster" from "2x + 1"."""
    operator = r"(?:plus|minus|equals|-)"
    is_term = precedes(match, rf" (?:{operator} |squared|cubed|to the power)") or follows(match, rf" {operator} \d+")
    return None if is_term and match[0] == "x" else "times"


def _exponent(match: Match) -> str:
    return f"{match[1]} times ten to the {'negative ' * (match[2] == '-')}{ordinal(int(match[3]))}"


def _slashed(match: Match) -> str:
    first, last = match[1], match[2]
    if match[0] in ("24/7", "9/11", "50/50", "20/20"):
        return f"{first} {last}"
    is_score = last in ("5", "10", "20", "50", "100") and float(first.replace(",", "")) <= int(last)
    return f"{first} {'out of' if is_score else 'slash' if len(first) == 4 else 'over'} {last}"


def _ordinal(match: Match) -> str | None:
    written = match[1].replace(",", "")
    return ordinal(int(written)) + match[2] if len(written) <= MAX_DIGITS else None


def _number(match: Match) -> str:
    is_code = match[0].isdecimal() and len(match[0]) >= 10 and not match[0].endswith("000")
    return digits(match[0]) if is_code else decimal(match[0])


GROUPING_RULES: list[Rule] = [
    (r"(?<![\w.,+])(?<![\d)] )[1-9]\d{0,2}(?: \d{3})++(?! ?\d)", _spaced_thousands),
    (r"(?<![\d,])\d\d?(?:,\d\d){1,6},\d{3}(?!\d)", lambda match: match[0].replace(",", "")),  # India's 1,50,000
]
RANGE_RULES: list[Rule] = [
    (VULGAR_FRACTION, as_slashed),
    EQUATION,
    (r"(?<=\d)-(?=\d/\d\d?\b)", " "),  # 1-1/2
    (r"(?<=\d) ?[-−–] ?(?=[\d.]++(?: ?[-+*×/] ?[\d.]++){0,9} ?=)|(?<=\d) ?− ?(?=\d)", " minus "),
    (
        rf"(?P<first>{NUMBER})(?P<suffix>st|nd|rd|th|['’]?s|{_SCALE}| ?[AaPp]\.?[Mm]\.?| ?{_UNIT}|[€£])?"
        rf"(?P<dash> ?[–‒~] ?| - |-)(?={_CURRENCY}?(?P<last>{NUMBER}))",
        _range,
    ),
    (rf"""(?<![^\s(\[=:^"“])[-−–](?={_CURRENCY}?\.?\d)""", "negative "),
    (r"([$€£¥₹])[-−](?=\.?\d)", r"negative \1"),
    (rf"({_CURRENCY})({NUMBER}) to \1(?={NUMBER}{_SCALE})", r"\1\2 to "),  # $5 to $10 million
]
MONEY_RULES: list[Rule] = [
    (
        rf"(?P<currency>{_CURRENCY}) ?(?P<amount>{NUMBER}(?:{_UPPER_PRICE})?)(?P<scale>{_SCALE})?"
        rf"(?: (?:dollars?|euros?)\b)?{_PER}",
        _money,
    ),
    (rf"{_AMOUNT}(?P<scale>{_SCALE})? ?(?P<currency>{any_of(_CURRENCIES.keys() - {'Rs.'})})(?!\w){_PER}", _money),
    (r"(?<![\w.,])([1-9]\d?)p\b", lambda match: f"{match[1]} {_named('penny/pence', match[1] == '1')}"),
]
AMOUNT_RULES: list[Rule] = [
    (r"(?<![\w.,])(\d)(?:['’′]| ?ft\.?) ?(\d\d?(?:\.\d)?)(?:[\"”″]|''| ?in\b|(?![\w'’]))", _height),
    (r"(?<=\d/)(\d\d?)[\"″](?= [a-z])", r"\1 inch"),
    (
        r"(?<![\w/.,])(?:(\d{1,3}) )?(\d{1,3})/(\d{1,4})(?:(?:th|rd)s?)?(?![\w/]|[.,]\d)"
        rf"(?: ({_UNIT})(?![\w'’]))?",
        _fraction,
    ),
    (rf"(?<![\w/])({NUMBER})/(\d++)(?![\w/])", _slashed),
    (r"(?<=\d) ?[x×] ?(?=\d)", _cross),
    (r"(?<=\d)[x×](?!\w)", _times),
    (r"(?<=\d)['’](?= (?:tall|long|wide|high|deep)\b)", " ft"),
    (r"(?<=\d)° (?=[CF]\b)", "°"),
    (
        rf"(?<![A-Za-z]){_AMOUNT}(?P<scale> (?:hundred|thousand|[mb]illion|trillion))?(?P<gap>[ -]?)"
        rf"(?:(?P<prefix>sq|cu)\.? ?)?(?P<unit>(?!inch){_UNIT})"
        rf"(?P<power>[²³]|(?<=m)[23])?(?:(?<=[%‰¢])|(?![\w&]|['’]\w|\.\w)){_PER}\.?",
        _measure,
    ),
    (r"(?<=\bper )(?:kg|km|lb|oz|ml|mi|hr|min|sec|GB)\b", lambda match: _named(_UNITS[match[0]], is_one=True)),
    (rf"(?<![A-Za-z])({NUMBER})([\"”″′]|in\b| in\.(?= [a-z]))", _inches),
    (rf"(?<![A-Za-z])({NUMBER})(k|M|bn)\b", lambda match: f"{decimal(match[1])} {_SCALES[match[2]]}"),
    (rf"(?<!\d)({INTEGER})(?i:st|nd|rd|th)(s?)\b", _ordinal),
    (r"(?<=\d):(?=\d)", " to "),
    (r"(?<![\w.])(\d++(?:\.\d++)?)[eE]([-+]?)(\d\d?)\b", _exponent),
]
NUMBER_RULES: list[Rule] = [
    (r"(?<![\w.,])(\d{1,4})s\b", lambda match: plural(decimal(match[1]).removeprefix("one "))),
    (r"(?<=\d),(?=\d)(?!\d{3}(?!\d))", ", "),
    (NUMBER, _number),
]
