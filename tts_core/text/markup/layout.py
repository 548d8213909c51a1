"""The pauses in the layout of plain text: at blank lines, headings and list items."""

import re
import unicodedata
from collections.abc import Iterator

from tts_core.text.markup.spans import PARAGRAPH_PAUSE_S, SENTENCE_PAUSE_S, Item, Pause, Span
from tts_core.text.words import is_spoken

_MARKDOWN_HEADING = re.compile(r"#{1,6}\s+(?![a-z\s])(.*)")
_LIST_ITEM = re.compile(r"[-*+•◦▪‣·]\s+(.*)|(\d{1,2}[.)]\s.*)")
_MAX_HEADING_CHARS = 60
_SHORT_LINE = 0.6  # of the paragraph's longest so far
_LONG_LINE_CHARS = 101  # beside which every possible heading is short
_MARKER = re.compile(r"#|[-*+•◦▪‣·] ")
_NUMBER = re.compile(r"\d{1,2}(?:$|[.)](?: |$))")


class Layout:
    """Yields a text's words and pauses as its fragments arrive. A line that was only wrapped runs on into the next.

    A line that may be a heading or a list item is held until that is known, so the fragments change nothing.
    """

    def __init__(self) -> None:
        self.has_begun = False
        self._pending, self._num_given = "", 0  # from the start of a line, with how much of that was yielded
        self._width, self._is_first, self._starts_block, self._in_list = 0, True, True, False

    def feed(self, fragment: str, is_last: bool) -> Iterator[Item]:
        fragment = fragment if self.has_begun else fragment.removeprefix("\ufeff")
        raw = (self._pending + fragment.replace("\u2029", "\n\n")).splitlines(keepends=True)
        self.has_begun, self._pending = True, ""
        is_open = bool(raw) and not is_last and raw[-1].removesuffix("\r") in raw[-1].splitlines()  # CR may get its LF
        lines, num_whole = [" ".join(each.split()) for each in raw], len(raw) - is_open
        for index, line in enumerate(lines):
            following = lines[index + 1][:_LONG_LINE_CHARS] if index + 1 < len(lines) else None
            knows_next = is_last or index + 1 < num_whole or len(following or "") == _LONG_LINE_CHARS
            if index == num_whole or not (knows_next or self._is_settled(line)):
                self._pending = "".join(raw[index:])
                yield from self._early(line + " " * raw[index][-1].isspace(), index == num_whole)
                return
            yield from self._whole(line, following)
            self._is_first, self._num_given = False, 0

    def _is_settled(self, line: str) -> bool:
        """Returns whether the next line has no bearing on this one."""
        if not is_spoken(line):
            return True
        may_be_heading = self._starts_block and len(line) <= _MAX_HEADING_CHARS and not _ends_in_punctuation(line)
        return not (may_be_heading or (self._is_first and _LIST_ITEM.fullmatch(line)))

    def _early(self, line: str, is_open: bool) -> Iterator[Span]:
        """Yields what has come of a line, if the line will neither lose a marker nor get a pause before it."""
        if not is_spoken(line) or _MARKER.match(line):
            return
        is_running = not self._starts_block or len(line.rstrip()) > _MAX_HEADING_CHARS or line[0].islower()
        if self._width and (_NUMBER.match(line) or not is_running):
            return
        yield Span(line[self._num_given :])
        if is_open and len(line) > 2 * _LONG_LINE_CHARS and not self._pending.endswith("\r"):
            line = self._pending = line[:_LONG_LINE_CHARS] + "x" + line[-2:]  # only its ends still matter
        self._num_given = len(line)

    def _whole(self, line: str, following: str | None) -> Iterator[Item]:
        if not is_spoken(line):  # a rule such as "---" or "* * *" separates paragraphs as a blank line does
            self._width, self._starts_block, self._in_list = 0, True, False
            yield Pause(PARAGRAPH_PAUSE_S)
            return
        is_alone = self._is_first and following is None
        following = following if following and is_spoken(following) else ""
        self._width = max(self._width, len(line))
        heading, item = _MARKDOWN_HEADING.fullmatch(line), _LIST_ITEM.fullmatch(line)
        words, before_s, is_heading = line, None, False
        if item and not is_alone and (self._starts_block or self._in_list or item[1] or line[0] == "1"):
            words, before_s, self._in_list = item[1] or item[2], SENTENCE_PAUSE_S, True
        elif heading or (self._starts_block and _is_heading(line, following, max(self._width, len(following)))):
            words = heading[1].removesuffix(" " + line.split()[0]) if heading else line
            before_s, is_heading = PARAGRAPH_PAUSE_S, True
        if before_s and not self._num_given:
            yield Pause(before_s)
        yield Span(f"{words} "[self._num_given :])
        if is_heading:
            yield Pause(PARAGRAPH_PAUSE_S)
        self._starts_block = is_heading or _ends_in_punctuation(line)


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
