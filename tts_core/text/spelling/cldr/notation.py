"""The common notation into which numbers are brought before they are read.

Thousands are grouped by "_", a minus is "−", and a range has the figure dash "‒".
"""

import re

from tts_core.text.spelling.cldr.table import Table
from tts_core.text.spelling.rules import EQUATION, VULGAR_FRACTION, Match, Rule, as_slashed, follows, precedes

NUMBER = r"\d++(?:_\d++)*+(?:[.,]\d++)?"
FRACTION = r"(?:\d{1,3} )?\d/(?:10{1,3}|1[26]|[2-9])(?![\d/_]|[.,]\d)"
QUANTITY = rf"(?<![\d_])(?:(?<!/){FRACTION}|{NUMBER})"
RANGE = "‒"

_CURRENCY = "(?:[A-Z]{0,2}[$£¥₠-⃀] ?)?"


def grouping_rules(table: Table) -> list[Rule]:
    mark = table.locale.decimal_mark
    separators = (" '’٬" + ("." if mark == "," else ",")) if table.locale.is_known else " '’٬"
    start = r"(?<![\d_٫])(?<!\d[.,:/])"
    return [
        (rf"{start}[1-9]\d{{0,2}}(?:,\d\d(?=,)){{0,5}}([{separators}])\d{{3}}(?:\1\d{{3}})*+(?!\d)", _grouped),
        (rf"{start}[1-9]\d{{0,2}}([.,])\d{{3}}(?:\1\d{{3}})++(?!\d)", _grouped),
        (r"(?<=\d)٫(?=\d)", mark),
        (r"(?<=\d)[.,][-–—]{1,2}(?![-–—\w])", ""),  # a price with no cents
        (VULGAR_FRACTION, as_slashed),
    ]


def dash_rules(table: Table, unit: str) -> list[Rule]:
    """Tells a minus from a range and from a score. `unit` is the pattern of what may follow an amount."""
    word_end = r"\w" if table.locale.is_spaced else r"A-Za-z\d"
    return [
        EQUATION,
        (r"(?<=\d) ?[-–] ?(?=[\d.,]++(?: ?[-+*×/] ?[\d.,]++){0,9} ?=)", " − "),
        (
            rf"(?<![\d_])(?P<first>{NUMBER})(?P<suffix>[:h]\d\d|{table.endings}| ?{unit}|[年月日時分円度])?"
            rf"(?P<dash> ?[–‒〜～] ?| - |[-—~])(?=[-−+]?{_CURRENCY}(?P<last>\d++))",
            _range,
        ),
        (r"\b([IVX]+[.e]?) ?[-–—] ?(?=[IVX]+e?\b)", rf"\1{RANGE}"),
        (rf"(?<![{word_end}\u0900-\u0dff%°)\]/.'’-])[-–－](?={_CURRENCY}%?\d)", "−"),
        (r"(?<=[$£¥₠-⃀])[-–](?=\d)", "−"),
    ]


def value_of(quantity: str) -> float:
    """Returns a number that takes the same plural as the quantity, which may be too long for a float."""
    if "/" in quantity:
        return 2.5 if " " in quantity else 0.5
    whole, _, places = quantity.replace("_", "").replace(",", ".").partition(".")
    return float(f"{'1' * (len(whole) > 6)}{whole[-6:]}.{5 if places.strip('0') else 0}")


def _grouped(match: Match) -> str:
    return re.sub(r"\D", "_", match[0])


def _range(match: Match) -> str | None:
    first, dash, start = re.split("[.,]", match["first"])[0], match["dash"], match[0].removesuffix(match["dash"])
    if dash == "-" and (follows(match, r"[A-Za-z\d]-") or precedes(match, r"\d+-\d")):
        return f"{start}, "  # the parts of a code
    is_plain = first == match["first"] and not match["suffix"] and not follows(match, "[-−]")
    is_falling = is_plain and value_of(first) >= value_of(match["last"]) and not precedes(match, r"\d+[_:]")
    if is_falling and dash.startswith(" "):
        return None
    return f"{start} : " if is_falling and len(first) <= 3 else start + RANGE
