"""Abbreviations. One that is also a word is expanded only where its context says so."""

from tts_core.text.spelling.english.codes import STREET_NAME, STREET_TYPE, STREET_TYPES
from tts_core.text.spelling.english.context import (
    MONTHS,
    PLURAL_NOUN,
    SENTENCE_OPENER,
    SENTENCE_START,
    WEEKDAYS,
    kept_stop,
)
from tts_core.text.spelling.rules import Match, Rule, any_of, follows, precedes, table

_TITLES = table(
    "Dr doctor, St Saint, Prof Professor, Capt Captain, Lt Lieutenant, Sgt Sergeant, Cpl Corporal, Mt Mount,"
    "Messrs Messieurs, Mme Madame, Mlle Mademoiselle"
)
_DOTTED_TITLES = table(  # without the dot, these are words or names
    "Gen General, Col Colonel, Maj Major, Adm Admiral, Gov Governor, Sen Senator, Rep Representative, Rev Reverend,"
    "Hon Honorable, Pres President, Ft Fort, Fr Father"
)
_BEFORE_NUMBERS = table(
    "p page, pp pages, vol volume, fig figure, ch chapter, sec section, eq equation, apt apartment, ste suite,"
    "ext extension, tel telephone, op opus, est established, ca|c circa"
)
_ALSO_WORDS = ("fig", "sec", "apt", "op")  # which may end a sentence
_ANYWHERE = table(
    "etc et cetera, approx approximately, dept department, govt government, Dept Department, Jr Junior, Sr Senior,"
    "Inc Incorporated, Ltd Limited, Corp Corporation, Bros Brothers, Approx Approximately"
)
_COMPASS = table("N North, S South, E East, W West, NE Northeast, NW Northwest, SE Southeast, SW Southwest")
_ENDS_A_PHRASE = ("etc", "Inc", "Ltd", "Jr", "Sr")  # so a capital after it starts a sentence
_NAME = rf" (?!{SENTENCE_OPENER})[A-ZÀ-Þ]"
_SAINT = r" (?:Louis|Paul|Peter|John|James|George|Mary|Helen|Lawrence|Laurent|Lucie|Michael|Andrew|Patrick|Mark|Clair)"
_WORD_START = r"(?<![\w'’.])"


def _mister(match: Match) -> str | None:
    if match[0] in ("MR", "MRS") and not precedes(match, " [A-Z]{2}"):
        return None  # an MR scan
    return ("Misses" if "s" in match[0].lower() else "Mister") + kept_stop(match, before_names=True)


def _street(match: Match) -> str | None:
    """Tells "Elm Dr." from "Ask Dr. Lee"."""
    if not follows(match, rf"\b{STREET_NAME} ") or follows(match, rf"\b(?:{SENTENCE_OPENER}|{any_of(WEEKDAYS)}) "):
        return None
    is_address = follows(match, r"(?:\d[A-Z]?|\b(?:on|at|down|along)) (?:[A-Z]\w* ){1,3}|\d(?:st|nd|rd|th) ")
    if match[1] == "St" and not follows(match, rf"{SENTENCE_START}\w+ "):
        is_address = not precedes(match, _SAINT)
    if match[1] in _TITLES and precedes(match, _NAME) and (not is_address or follows(match, any_of(MONTHS) + " ")):
        return None
    return STREET_TYPES[match[1]] + ("" if precedes(match, r" [NSEW]{1,2}\b") else kept_stop(match))


def _title(match: Match) -> str | None:
    name = match[1].capitalize()
    if name == "Dr" and match[0].endswith("."):
        return "doctor" + ("" if precedes(match, " [A-Z]") else kept_stop(match))
    return (_TITLES | _DOTTED_TITLES)[name] if precedes(match, _NAME) else None


def _number_sign(match: Match) -> str | None:
    """Tells "Symphony No. 5" from "He said no. 5 people left"."""
    is_label = follows(match, r"(?i:\b(?:room|item|order|invoice|ticket|page|case|serial|model|symphony|the|at)) ")
    is_answer = (
        match[0].islower()
        or follows(match, r"""\b(?:sa(?:id|ys?)|answer\w*(?: is| was)?|replied|voted|or|[Oo]h)[,:]? ["“]?""")
        or (precedes(match, r"[\d,]+ (?:more|of (?:them|us|you|these|those))\b") and follows(match, SENTENCE_START))
        or (precedes(match, rf"[\d,]+{PLURAL_NOUN}") and follows(match, rf"{SENTENCE_START}|\b[a-z]+,? "))
    )
    if match[0].endswith(" ") and is_answer and not is_label:
        return None
    return "numbers " if "s" in match[0] else "number "


def _before_number(match: Match) -> str | None:
    is_cited = follows(match, rf"{SENTENCE_START}|[(\[,;] ?|\b(?i:see|in|at|of|to|and|from|under|per) ")
    is_word = match[1] in ("P", "C", "EST", "CA") or (match[1] in _ALSO_WORDS and not is_cited)
    is_unit = match[1] in ("p", "c", "sec") and follows(match, r"\d ")
    return None if is_word or is_unit else _BEFORE_NUMBERS[match[1].lower()] + " "


ABBREVIATION_RULES: list[Rule] = [
    (rf"{_WORD_START}(?i:mrs?)\b\.?", _mister),
    (rf"\bMs\.(?={_NAME})", "Ms"),
    (
        rf"(?<=\d )({any_of(_COMPASS)})\b\.?(?= (?:{STREET_NAME} ){{1,2}}{STREET_TYPE})",
        lambda match: _COMPASS[match[1]],
    ),
    (rf"\b({any_of(STREET_TYPES)})\b(?:\.|(?![\w'’-]| Maria))", _street),
    (rf"{_WORD_START}({any_of(_TITLES)}|dr(?=\.)|(?:DR|ST)(?=\.| [A-Z]{{2}}))\b\.?", _title),
    (rf"{_WORD_START}({any_of(_DOTTED_TITLES)})\.", _title),
    (rf"{_WORD_START}(?:[Nn]os?|NO)\. ?(?=\d)", _number_sign),
    (rf"(?<![\w'’./°])((?ai:{any_of(_BEFORE_NUMBERS)}))\. ?(?=\d|[IVX]{{2}})", _before_number),
    (
        rf"(?<![\w./])({any_of(_ANYWHERE)})\b\.?",
        lambda match: _ANYWHERE[match[1]] + kept_stop(match, before_names=match[1] not in _ENDS_A_PHRASE),
    ),
    (r"(?<=[a-z&] )Co\.", lambda match: "Company" + kept_stop(match, before_names=True)),
    (r"(?<![\w.])[Ee]\.g\b\.?", lambda match: "for example" + kept_stop(match, before_names=True)),
    (r"(?<![\w.])[Ii]\.e\b\.?", lambda match: "that is" + kept_stop(match, before_names=True)),
    (r"(?<=\w )(?:vs\b\.?|v\.(?= [A-Z]))(?= )", "versus"),
    (r"(?<!\S)w/(o\b)?(?= )", lambda match: "without" if match[1] else "with"),
]
