"""Roman numerals, which are told from words and initials by the word before them."""

from tts_core.text.spelling.english.context import SENTENCE_OPENER, SENTENCE_START
from tts_core.text.spelling.english.numbers import cardinal, ordinal
from tts_core.text.spelling.roman import ROMAN_NUMERAL, roman_value
from tts_core.text.spelling.rules import Match, Rule, follows, precedes

_NUMBERED = (
    r"\b(?i:(?:chapter|part|act|scene|volume|book|section|article|appendix|title|type|phase|stage|class|level|grade"
    r"|episode|psalm|canto|table|figure|mark|war|bowl|apollo|vatican)s?) (?:[IVX]+(?:,| and| to| or) )*"
)
_RULER = (
    r"\b(?i:Henry|Edward|George|William|Charles|James|Richard|Elizabeth|Mary|Louis|Philip|John|Paul|Peter|Alexander"
    r"|Nicholas|Catherine|Ivan|Frederick|Wilhelm|Napoleon|Francis|Leo|Pius|Benedict|Gregory|Clement|Innocent|Urban"
    r"|Ramesses|Ramses|Ferdinand|Felipe|Carlos|Alfonso|Gustav|Otto|Constantine|Robert|David|Joseph|Thomas|Mehmed) "
)
_TITLED = r"\b(?:King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Pharaoh|Prince) (?:[A-Z]\w+ ){1,2}"
_HEIR = rf"{_RULER}(?:[A-Z]\. )?[A-Z][a-z]+,? "  # John Smith III
_ALSO_WORDS = ("MIX", "MD", "DC", "CD", "CV", "XL", "CC", "MM", "DIV", "CLI")
_MOST_RULERS = 39


def _roman(match: Match) -> str | None:
    written, number = match[0], roman_value(match[0])
    is_ruler = written.isupper() and follows(match, f"{_RULER}|{_TITLED}")
    if written in _ALSO_WORDS or (len(written) == 1 and not _is_numeral(match, is_ruler)):
        return None
    if follows(match, _NUMBERED):
        return cardinal(number)
    if len(written) > 1 and precedes(match, " (?:[Cc]entury|[Dd]ynasty|Olympi)"):
        return ordinal(number)
    if written.islower() or number > _MOST_RULERS or follows(match, rf"\b{SENTENCE_OPENER} "):
        return None
    if is_ruler or (written in ("II", "III", "IV") and follows(match, _HEIR)):
        return f"the {ordinal(number)}"
    if len(written) == 1 or not written.strip("X"):
        return None
    if follows(match, f"{_RULER}the "):
        return ordinal(number)
    is_sequel = follows(match, r"\b[A-Z][a-z]+ ") and not precedes(match, " [a-z]")
    return cardinal(number) if is_sequel or written not in ("IV", "VI", "XI") else None


def _is_numeral(letter: Match, is_ruler: bool) -> bool:
    """Tells "Charles I" and "Part I" from "I told Charles I would", "the part I like" and "Charles V. Smith"."""
    is_initial = is_ruler and precedes(letter, rf"\. (?!{SENTENCE_OPENER})[A-Z]")
    if letter[0] not in "IVX" or is_initial or precedes(letter, r"['’](?!s\b)|-[a-z]"):
        return False
    if follows(letter, r"\bType ") and precedes(letter, " [a-z]"):  # also a verb: Type X to exit
        return precedes(letter, r" (?:diabet\w+|errors?|is|and|or)\b")
    if follows(letter, r"\b(?:World War|Type|Phase|Stage|Chapter|Volume) "):
        return True
    if follows(letter, rf"(?:{SENTENCE_START}|\b(?:of|under|by) ){_TITLED}"):
        return True  # elsewhere a new clause may start: Tell Prince Harry I said hello
    ends_name = precedes(letter, r"$|[.,;:!?)]|['’]s\b| (?:of|is|has|and|begins|ends|ruled|reigned)\b")
    return follows(letter, r"\b[A-Z]\w+ ") and (letter[0] != "I" or ends_name)


ROMAN_RULES: list[Rule] = [
    (r"\bWW ?(II?|[12])\b", lambda match: f"World War {'one' if match[1] in ('I', '1') else 'two'}"),
    (rf"(?<![\w'’./-])(?=[IVXLCDM]++\b|[ivx]++\b)(?i:{ROMAN_NUMERAL})\b(?<=\w)", _roman),
]
