"""Taking from a text what only belongs to the printed page, and is not read aloud."""

import re

LOST_NEWLINE = "\u2060"
"""Stands for a line break that was taken out, so that lines can still be counted. It has no width."""
NUMBER_LINE = re.compile(r"(?m)^[ \t\f]*\d{1,4}[ \t]*$")

_UNREAD = re.compile(
    r"(?m) ?\[(?:(?:Pg|Page) )?\d{1,4}\]|(?<=[.,;!?”\"])[⁰¹²³⁴-⁹]+"  # the marks of footnotes and pages
    r"|^[ \t\f]*[-–—] ?\d{1,4} ?[-–—][ \t]*$"
    r"|^[ \t]*[*#~_=•⁂-][*#~_=•⁂ \t-]*$|(?<!\S)\*(?: +\*){2,}(?!\S)"  # ornaments between scenes
)
_PAGE_BREAK = re.compile(r"\n\s{0,99}\d{1,4}[ \t]*\n\s*(?=(\w))")
_WRAPPED = re.compile(rf"\b([^\W\d]+)([-\xad])({LOST_NEWLINE}* *[\n{LOST_NEWLINE}] *)(?=([^\W\d]+))")


def as_read(text: str) -> str:
    """Returns the text without footnote marks, ornaments, page numbers inside sentences, and hyphenation.

    A number between sentences stays, since it may be a chapter's, which is read.
    """
    text = _UNREAD.sub("", text.replace(LOST_NEWLINE, ""))
    text = _PAGE_BREAK.sub(lambda gap: f"{_lost(gap[0])} " if gap[1].islower() else gap[0], text)
    compounds = set(re.findall(r"\b(?=(\w+-\w+))", text.lower()))

    def unwrapped(match: re.Match[str]) -> str:
        head, hyphen, gap, tail = match.groups()
        is_compound = (tail[0].isupper() and not head.isupper()) or f"{head}-{tail}".lower() in compounds
        return head + hyphen * is_compound + _lost(gap)

    return _WRAPPED.sub(unwrapped, text)


def _lost(gap: str) -> str:
    return LOST_NEWLINE * (gap.count("\n") + gap.count(LOST_NEWLINE))
