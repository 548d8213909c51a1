"""The pauses in the layout of plain text: at blank lines, headings and list items."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from tts_core.text.markup import PARAGRAPH_PAUSE_S, SENTENCE_PAUSE_S, Item, Pause, Span
from tts_core.text.words import is_spoken

_MARKDOWN_HEADING = re.compile(r"#{1,6}\s+(?![a-z\s])(.*)")
_LIST_ITEM = re.compile(r"[-*+•◦▪‣·]\s+(.*)|(\d{1,2}[.)]\s.*)")
_MAX_HEADING_CHARS = 60
_SHORT_LINE = 0.6  # of the paragraph's longest


def read_layout(text: str) -> Iterator[Item]:
    """Yields the text's lines and pauses. A line that was only wrapped runs on into the next."""
    all_lines = [line.strip() for line in text.replace("\u2029", "\n\n").removeprefix("\ufeff").splitlines()]
    # A rule such as "---" or "* * *" separates paragraphs as a blank line does.
    for has_words, group in groupby(all_lines, is_spoken):
        if not has_words:
            yield Pause(PARAGRAPH_PAUSE_S)
            continue
        lines = list(group)
        width, starts_block = max(map(len, lines)), True
        for line, following in zip(lines, [*lines[1:], ""], strict=True):
            heading, item = _MARKDOWN_HEADING.fullmatch(line), _LIST_ITEM.fullmatch(line)
            if item and len(all_lines) > 1 and (starts_block or item[1] or line[0] == "1" or len(lines) > 2):
                yield from (Pause(SENTENCE_PAUSE_S), Span(f"{item[1] or item[2]} "))
            elif heading or (starts_block and _is_heading(line, following, width)):
                words = heading[1].removesuffix(" " + line.split()[0]) if heading else line
                yield from (Pause(PARAGRAPH_PAUSE_S), Span(words), Pause(PARAGRAPH_PAUSE_S))
                starts_block = True
                continue
            else:
                yield Span(line + " ")
            starts_block = _ends_in_punctuation(line)


def _is_heading(line: str, following: str, width: int) -> bool:
    """A heading has no closing mark, and is in title case or too short to have been wrapped."""
    if not following or following[0].islower() or line[0].islower() or _ends_in_punctuation(line):
        return False
    words = line.split()
    is_title = not words[-1].islower() and all(not word.islower() for word in words if len(word) > 3)
    is_short = len(line) < _SHORT_LINE * width and not (words[-1].islower() and len(words[-1]) <= 3)
    return len(line) <= _MAX_HEADING_CHARS and (is_short or (is_title and line != line.swapcase()))


def _ends_in_punctuation(line: str) -> bool:
    return unicodedata.category(line[-1]).startswith("P")
