"""Strings that are not amounts: web addresses, telephone numbers, versions and house numbers."""

import re

from tts_core.text.spelling.english.context import PLURAL_NOUN
from tts_core.text.spelling.english.numbers import decimal, digits, in_pairs
from tts_core.text.spelling.rules import Match, Rule, any_of, follows, precedes, table

STREET_TYPES = table(
    "St Street, Dr Drive, Ave Avenue, Rd Road, Blvd Boulevard, Ln Lane, Ct Court, Pl Place, Sq Square, Hwy Highway,"
    "Pkwy Parkway"
)
STREET_TYPE = any_of([*STREET_TYPES, *STREET_TYPES.values(), "Way", "Terrace"]) + r"\b"
STREET_NAME = r"(?:[A-Z][a-z]+|\d+(?:st|nd|rd|th))"
_ENDINGS = (
    "com|org|net|edu|gov|mil|io|ai|info|biz|dev|app|tv|co|uk|de|fr|cn|ru|jp|eu|ca|au"
    "|txt|pdf|docx?|xlsx?|csv|tsv|json|ya?ml|xml|html?|py|js|sh|md|zip|exe|png|jpe?g|gif|wav|mp[34]"
)
_PATH = r"[\w/.?=&%#~+:@-]*[\w/]"
_ADDRESS_SIGNS = table(
    ". dot, / slash, @ at, : colon, - dash, _ underscore, ? question mark, = equals, & and, # hash, % percent,"
    "~ tilde, + plus"
)
_CALL_CUE = r"(?i:\b(?:call|dial|phone|tel|telephone|fax|mobile|cell|text)\b(?: (?:me|us|number|is|at|on))*[.:]? )"
_NUMBERED = "(?:order|confirmation|tracking|reference|ticket|invoice|policy|booking|card|account|member|case|routing)"
_CODE_CUE = (
    r"(?i:\b(?:(?:ext\.?|extension|zip|code|pin|passcode|password|postcode|account|serial|id|otp)(?: number)?"
    rf"|{_NUMBERED} number"
    r"|(?:card|account|number|phone|visa|mastercard) (?:that )?end(?:ing|s)(?: in| with)?|digits)(?: is| are|:)? )"
)
_STATE = (
    r"(?:, ?[A-Z]{2}| (?:A[KLRZ]|C[AOT]|D[CE]|FL|GA|I[ADL]|K[SY]|M[ADINOST]|N[CDEHJMVY]|OH|PA|RI|S[CD]|T[NX]|UT|V[AT]"
    r"|W[AIVY])|[a-z], [A-Z][a-z]+(?: [A-Z][a-z]+)?),? "
)


def telephone(written: str) -> str:
    groups = re.findall(r"\d+|[A-Z][A-Z-]*", written)
    said = [in_pairs(each) if re.fullmatch("[89]00", each) else digits(each) or _word(each) for each in groups]
    return "plus " * written.startswith("+") + ", ".join(said)


def _word(capitals: str) -> str:
    """The letters of a number such as 1-800-GET-HELP are words, or with no vowel initials."""
    return " ".join(each.lower() if re.search("[AEIOUY]", each) else each for each in capitals.split("-") if each)


def _web_address(match: Match) -> str:
    address = re.sub(r"^(?i:https?://)", "", match[0]).removesuffix("/")
    words = [_ADDRESS_SIGNS.get(piece, piece) for piece in re.findall(r"[^\W_]+|.", address)]
    return " ".join("W W W" if word.lower() == "www" else word for word in words)


def _vanity_number(match: Match) -> str | None:
    return telephone(match[0]) if "-" in match[0] else None  # not "800 NATO troops"


def _local_number(match: Match) -> str | None:
    """Tells 555-0142 from the range 500-1000."""
    first, last = match[1], match[2]
    is_range = (first.endswith("0") and last.endswith("0")) or follows(match, r"(?i:\b(?:pages|pp\.|from|years)) ")
    is_range = is_range or precedes(match, r" ?%| (?:AD|CE)\b")
    return telephone(match[0]) if last.startswith("0") or follows(match, _CALL_CUE) or not is_range else None


def _after_cue(match: Match) -> str | None:
    is_zip = len(match[0]) == 5 and follows(match, _STATE)
    if precedes(match, PLURAL_NOUN) and not follows(match, r"(?:, [A-Z]{2}|(?i:ending in|ending with)) "):
        return None  # "Call 100 customers."
    if is_zip or follows(match, _CODE_CUE):
        return digits(match[0])
    if follows(match, _CALL_CUE):
        return digits(match[0]) if " " not in match[0] else telephone(match[0])
    is_label = follows(match, r"(?i:\b(?:room|suite|apartment|apt\.?|flight|route|highway)) #?")
    return in_pairs(match[0]) if is_label and " " not in match[0] else None


def _dotted(match: Match) -> str:
    groups = match[0].split(".")
    if len(groups) == 4 and all(len(group) <= 3 for group in groups) and int(groups[0]) >= 8:  # an IP address
        return " dot ".join(digits(group, "zero") if len(group) == 3 else decimal(group) for group in groups)
    return " point ".join(map(decimal, groups))


WEB_RULES: list[Rule] = [
    (rf"\b(?i:https?://|www\.){_PATH}", _web_address),
    (r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+", _web_address),
    (rf"(?<![\w.-])(?:[\w-]++\.){{1,6}}(?:{_ENDINGS})\b(?::\d+)?(?:/(?:{_PATH})?)?", _web_address),
]
CODE_RULES: list[Rule] = [
    (r"# ?(?=\d{3})", lambda match: "number " if follows(match, rf"(?i:\b{_NUMBERED}) ") else None),
    (r"(?<![\w+])\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){6,12}(?!\d)", lambda match: telephone(match[0])),
    (
        r"(?<![\w.,-])(?:\+?1[ .-]?)?(?:\(\d{3}\)[ .-]{0,3}|\d{3}[ .-])\d{3}[ .-]\d{4}(?![\w-])",
        lambda match: telephone(match[0]),
    ),
    (r"(?<![\w.,-])(?:1[ -]\(?\d{3}\)?|\(?8(\d)\1\)?)[ -](?:\d{1,3}-?)?[A-Z][A-Z\d-]{3,}\b", _vanity_number),
    (r"(?<![\w.,-])\d{5}-\d{4}(?![\w-])", lambda match: telephone(match[0])),
    (r"(?<![\w.,:-])(?:\(0\d{1,4}\)|0\d{2,4})(?:[ -]\d{3,6}){1,3}(?![\w-])", lambda match: telephone(match[0])),
    (r"(?<![\w.,-])(?:\d++(?:-\d++){2,}|\d{4}(?: \d{4}){3})(?![\w-])", lambda match: telephone(match[0])),
    (r"(?<![\w.,$€£-])([1-9]\d\d)-(\d{4})(?![\w-]|[.,]\d)", _local_number),
    (r"(?<![\w.,$€£-])\d{3,}+(?: \d{3,4})*(?![\w%-]|[.,:]\d)", _after_cue),
    (r"(?<![\w.,$€£])(?:(?:480|720|1080|1440|2160)(?=p\b)|40[13](?=\([kb]\)))", lambda match: in_pairs(match[0])),
    (r"\b[vV](?=\d+\.\d)", "version"),
    (r"(?<![\d.,])\d++(?:\.\d++){2,}", _dotted),
    (r"(?<=[Vv]ersion )\d++\.\d++", _dotted),
    (
        rf"(?<![\w.,$€£-])\d{{3,5}}(?=[A-Z]? (?:{STREET_NAME} ){{1,3}}{STREET_TYPE})",
        lambda match: in_pairs(match[0]),
    ),
]
