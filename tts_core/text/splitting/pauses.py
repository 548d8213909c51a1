"""Splitting a text at its stops and pauses, which every script writes in its own way."""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator
from functools import cache

from tts_core.text.spelling.english.context import SENTENCE_OPENER
from tts_core.text.words import UNSPACED

# Each mark, with those that stand in for it in a vocabulary that lacks it. Of several marks in a row, the first listed
# is kept, so that "?!" stays a question.
_STAND_INS = {"?": ".", "!": ".", ".": "", ";": ",", ":": ";,", ",": ";"}
MARKS = "".join(_STAND_INS)

# Words in the Unicode names of punctuation, and the mark that each stands for.
_MARK_BY_NAME = {
    "INVERTED|HYPHEN|WAVE": "",
    "QUESTION|INTERROBANG": "?",
    "EXCLAMATION": "!",
    "FULL STOP|DANDA|MYANMAR SIGN SECTION|KHMER SIGN (KHAN|BARIYOOSAN)|MARK SHAD|SOF PASUQ|MUCAAD": ".",
    "SEMICOLON|DASH|HORIZONTAL BAR": ";",
    "COLON": ":",
    "COMMA|ELLIPSIS|LITTLE SECTION": ",",
}
_GAP = re.compile(r"\W+")
_DOTS = re.compile(r"\.(?: ?\.)+")
_TYPED_DASH = re.compile(r"--+| - ")
_ABBREVIATION = re.compile(
    r"(?i)(?<![\w'’])(?![iя]$)(?:[^\W\d]|mrs?|ms|dr|prof|st|vs|jan|feb|aug|sept?|oct|nov|dec|ул|проф|гг)$"
)
_SENTENCE_OPENER = re.compile(SENTENCE_OPENER)
_DOTTED_LETTERS = re.compile(r"\.[^\W\d]{1,2}$")  # Ph.D.
_SHORT_FORM = re.compile(
    r"(?i)(?<![\w'’])(?:\d+|(?-i:[IVX]+)|[b-df-hj-np-tv-xz]+|[бвгджзклмнпрстфхцчшщ]+"
    r"|etc|ecc|approx|inc|fig|vol|ca|usw|inkl|evtl|sog|env|pág|aprox|enz|bijv|itd|itp|руб|коп|тыс|им|напр)$"
)
_ARMENIAN_MARKS = {"՞": "?", "՜": "!"}  # these are written inside a word, and apply to its whole clause


def clauses(text: str) -> Iterator[tuple[str, str]]:
    """Yields each clause with the one of `MARKS` that ends it. The last clause may have none."""
    start = 0
    # Symbols and vowel signs are spoken too, so they are made to look like parts of words.
    masked = "".join("_" if unicodedata.category(char)[0] in "SM" or char in "#%&*@" else char for char in text)
    for gap in _GAP.finditer(masked):
        marks = _marks_in(gap)
        if mark := next((mark for mark in MARKS if mark in marks), ""):
            first, last = _pause_range(gap)
            yield _with_inner_mark(text[start:first], mark)
            start = last
    if text[start:].strip():
        yield _with_inner_mark(text[start:], "")


def stand_ins(mark: str) -> str:
    """Returns one of `MARKS`, followed by those that may take its place."""
    return mark + _STAND_INS[mark]


def nearest_marks(tokens: Iterable[str], known: Container[str]) -> list[str]:
    """Replaces each mark that is not `known` with the nearest one that is, or drops it if there is none."""
    fitted = []
    for token in tokens:
        if token in _STAND_INS:
            fitted += [mark for mark in stand_ins(token) if mark in known][:1]
        else:
            fitted.append(token)
    return fitted


def _marks_in(gap: re.Match[str]) -> set[str]:
    """Returns the marks that the characters between two words stand for."""
    text, start, end = gap.string, gap.start(), gap.end()
    before, after = text[start - 1 : start], text[end : end + 1]
    if before.isdigit() and after.isdigit() and gap[0] in (".", ",", ":", "．", "：", "–", "‒"):
        return set()  # 3.5, 1,000, 3:30 and 5–10
    if gap[0] in (".", ":", "://", "–") and before and after and not UNSPACED.search(before + after):
        return set()  # example.org
    if after.isdigit() and gap[0].endswith(" ."):
        return set()  # .5
    if gap[0] == ". " and after and _is_abbreviation(text, start, after):
        return set()
    written = _TYPED_DASH.sub("—", _DOTS.sub("…", gap[0]))
    if before and unicodedata.name(before, "").startswith("GREEK"):
        written = written.replace(";", "?").replace("·", ";")
    return set(map(mark_of, written))


def _is_abbreviation(text: str, end: int, following: str) -> bool:
    """Returns whether the word before the full stop at `end` may be a short form. espeak then decides what it is."""
    start = max(end - 8, 0)
    if _SENTENCE_OPENER.match(text, end + 2):  # "I take vitamin C. It helps."
        return False
    if _ABBREVIATION.search(text, start, end) and text[end - 1].lower() != text[end - 1].upper():
        return True
    return following.islower() and any(form.search(text, start, end) for form in (_DOTTED_LETTERS, _SHORT_FORM))


def _pause_range(gap: re.Match[str]) -> tuple[int, int]:
    """Returns the range of the text from the gap's first mark to its last."""
    written = _TYPED_DASH.sub(lambda dash: "—" * len(dash[0]), gap[0])
    places = [gap.start() + index for index, char in enumerate(written) if mark_of(char) or char == "·"]
    return places[0], places[-1] + 1


def _with_inner_mark(clause: str, mark: str) -> tuple[str, str]:
    for written, inner in _ARMENIAN_MARKS.items():
        if written in clause:
            return clause.replace(written, ""), inner
    return clause, mark


@cache
def mark_of(char: str) -> str:
    """Returns the one of `MARKS` that a character of any script stands for, if any."""
    if char in _ARMENIAN_MARKS or not unicodedata.category(char).startswith("P"):
        return ""
    name = unicodedata.name(char)
    return next((mark for words, mark in _MARK_BY_NAME.items() if re.search(words, name)), "")
