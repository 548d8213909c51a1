"""Telling a lexicon's header from its first entry, where the titles are in unknown words."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

import regex

from tts_core.text.transliteration import romanized

_ALIKE_CONSONANTS = str.maketrans("bfvpdtcgjkqszmn", "ppppttkkkkkssnn", "aeiouyhw ")
_MIN_ROWS_FOR_A_PATTERN = 3


def seems_an_entry(written: str, spoken: str) -> bool:
    """Two titles are words of one script, typed alike, and neither sounds like the other or abbreviates it."""
    if written.isupper() and not spoken.isupper() and _script(spoken) == "Latin":
        return True
    if len(written) == 1 and written.isascii() and len(spoken) > 1:
        return True
    if (_is_title_like(written), _script(written)) != (_is_title_like(spoken), _script(spoken)):
        return True
    word, said = (written.lower() if written.isascii() else romanized(written)), romanized(spoken)
    if not _is_title_like(written) or (written.isascii() and " " in said and word.split(" ")[0] in said.split()):
        return False  # as in "column1,column2" and "name,name as said"
    letters = iter(said)
    if word[:1] == said[:1] and len(word) < 7 and all(letter in letters for letter in word):
        return True
    likeness = SequenceMatcher(None, _consonants(word), _consonants(said)).ratio()
    if written[:1].isupper() != spoken[:1].isupper() or "-" in spoken or (" " in spoken and spoken.islower()):
        return likeness >= 0.5
    return likeness >= (0.75 if written[:1].isupper() else 0.6) and _consonants(word[:1]) == _consonants(said[:1])


def seems_a_header(written: str, spoken: str, others: Sequence[str]) -> bool:
    """Capitalised titles stand out above readings that are all in lower case, or all phonemes."""
    are_alike = len(others) >= _MIN_ROWS_FOR_A_PATTERN and not any(each[:1].isupper() for each in others)
    return are_alike and written[:1].isupper() and spoken[:1].isupper()


def _is_title_like(cell: str) -> bool:
    return regex.search(r"[^\p{L}\p{M}\s'’()/:*?-]|\p{Ll}\p{Lu}", cell) is None


def _script(cell: str) -> str:
    return "Latin" if regex.search(r"\p{Latin}", cell) else "other"


def _consonants(latin: str) -> str:
    return re.sub(r"(.)\1+", r"\1", latin.replace("x", "ks").translate(_ALIKE_CONSONANTS))
