"""What the words around a number or an abbreviation say about it."""

from tts_core.text.spelling.rules import Match, follows, precedes

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()  # noqa: SIM905

SENTENCE_OPENER = (
    r"(?:A|An|The|Th[ie]se?|That|Those|The[ny]|There|Their|I|It|Its|We|You|He|She|My|Our|Your|His|Her|And|But|So|If|In"
    r"|On|At|For|To|Wh(?:at|en|ere|o|y|ich|ile)|How|Is|Are|Was|Do|Did|Can|Please|Now|No|Yes|After|Later|Here|Let|Turn"
    r"|Go|Come|Call|Take|See|Some|Many|All|However)\b(?!\.)"
)
"""Words that are capitalised only at the start of a sentence."""
SENTENCE_START = r"""(?:^|[.!?:] )["“‘'(]*"""
PLURAL_NOUN = (
    r" (?:(?!(?:[wh]?as|is|his|this|its|us|plus|does|says|times|minus|equals)\b)[a-z]+s"
    r"|people|men|women|children|feet)\b"
)

_TEXT_END = r"""["”’')\]]*$|["”’')\]]+ [A-Z]"""
_FUNCTION_WORD = (
    r"(?:an?|the|is|are|was|were|has|have|had|will|would|can|and|or|but|to|of|in|on|at|by|for|from|with|per|that|which"
    r"|as|than|each|you|he|she|it|we|they|back|more|less|off|away|ago|long|wide|high|tall|deep|left|\w+ed)\b"
)


def kept_stop(match: Match, before_names: bool = False) -> str:
    """Returns "." if the match ends in a dot that also ends the sentence.

    With `before_names`, the abbreviation is often followed by a name, so a capital letter alone says nothing.
    """
    following = SENTENCE_OPENER if before_names else "[A-Z]"
    return "." if match[0].endswith(".") and precedes(match, rf"""{_TEXT_END}| ["“‘(]?{following}""") else ""


def is_attributive(match: Match) -> bool:
    """Returns whether an amount describes a noun, as in "a $5 bill", where its unit is singular."""
    has_article = follows(match, r"(?i:\b(?:an?|the|this|every|my|your|his|our|their)) ")
    return (has_article and precedes(match, rf" (?!{_FUNCTION_WORD})[a-z]")) or precedes(match, "-[a-z]")
