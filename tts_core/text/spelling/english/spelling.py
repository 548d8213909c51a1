"""The English rules in order: each reads what it is sure of, and leaves the rest to the later, plainer ones."""

from tts_core.text.spelling.english.abbreviations import ABBREVIATION_RULES
from tts_core.text.spelling.english.amounts import AMOUNT_RULES, GROUPING_RULES, MONEY_RULES, NUMBER_RULES, RANGE_RULES
from tts_core.text.spelling.english.calendar import DATE_RULES, TIME_RULES, YEAR_RULES
from tts_core.text.spelling.english.codes import CODE_RULES, WEB_RULES
from tts_core.text.spelling.english.roman_numerals import ROMAN_RULES
from tts_core.text.spelling.english.symbols import EMPHASIS, SYMBOL_RULES
from tts_core.text.spelling.rules import CIRCLED_NUMBER, rewrite

_RULES = [
    CIRCLED_NUMBER,
    *WEB_RULES,
    EMPHASIS,
    *ABBREVIATION_RULES,
    *ROMAN_RULES,
    *DATE_RULES,
    *GROUPING_RULES,
    *CODE_RULES,
    *RANGE_RULES,
    *SYMBOL_RULES,
    *MONEY_RULES,
    *TIME_RULES,
    *AMOUNT_RULES,
    *YEAR_RULES,
    *NUMBER_RULES,
]


def spell_english(text: str) -> str:
    return rewrite(text, _RULES)
