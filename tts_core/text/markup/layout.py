"""The pauses in the layout of plain text: at lines without words, and around headings."""

import unicodedata
from collections.abc import Iterator

from tts_core.text.markup.spans import GAP, PARAGRAPH_PAUSE_S, Item, Pause, Span
from tts_core.text.words import is_spoken

_MAX_HEADING_CHARS = 60
_SHORT_LINE = 0.6  # of the paragraph's longest so far
_LONG_LINE_CHARS = 101  # beside which every possible heading is short


class Layout:
    """Yields a text's words and pauses as its fragments arrive. A line that was only wrapped runs on into the next.

    A line that may be a heading is held until that is known, so the fragments change nothing.
    """

    def __init__(self) -> None:
        self._pending, self._num_given = "", 0  # from the start of a line, with how much of that was yielded
        self._width, self._starts_block = 0, True

    def feed(self, fragment: str, is_last: bool) -> Iterator[Item]:
        raw, self._pending = (self._pending + fragment).splitlines(keepends=True), ""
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
            self._num_given = 0

    def _is_settled(self, line: str) -> bool:
        """Returns whether the next line has no bearing on this one."""
        if not is_spoken(line):
            return True
        return not self._starts_block or len(line) > _MAX_HEADING_CHARS or ends_in_punctuation(line)

    def _early(self, line: str, is_open: bool) -> Iterator[Span]:
        """Yields what has come of a line, if the line will get no pause before it."""
        if not is_spoken(line):
            return
        is_running = not self._starts_block or len(line.rstrip()) > _MAX_HEADING_CHARS or line[0].islower()
        if self._width and not is_running:
            return
        yield Span(line[self._num_given :])
        if is_open and len(line) > 2 * _LONG_LINE_CHARS and not self._pending.endswith("\r"):
            line = self._pending = line[:_LONG_LINE_CHARS] + "x" + line[-2:]  # only its ends still matter
        self._num_given = len(line)

    def _whole(self, line: str, following: str | None) -> Iterator[Item]:
        if not is_spoken(line):  # an ornament separates paragraphs as a blank line does
            self._width, self._starts_block = 0, True
            yield Pause(PARAGRAPH_PAUSE_S)
            return
        following = following if following and is_spoken(following) else ""
        self._width = max(self._width, len(line))
        is_heading = self._starts_block and _is_heading(line, following, max(self._width, len(following)))
        if is_heading and not self._num_given:
            yield Pause(PARAGRAPH_PAUSE_S)
        yield Span(f"{line} "[self._num_given :])
        if is_heading:
            yield Pause(PARAGRAPH_PAUSE_S)
        self._starts_block = is_heading or ends_in_punctuation(line)


def _is_heading(line: str, following: str, width: int) -> bool:
    """A heading has no closing mark, and is in title case or too short to have been wrapped."""
    if not following or following[0].islower() or line[0].islower() or ends_in_punctuation(line):
        return False
    words = line.split()
    is_title = not words[-1].islower() and all(not word.islower() for word in words if len(word) > 3)
    is_short = len(line) < _SHORT_LINE * width and not (words[-1].islower() and len(words[-1]) <= 3)
    return len(line) <= _MAX_HEADING_CHARS and (is_short or (is_title and line != line.swapcase()))


def ends_in_punctuation(line: str) -> bool:
    return unicodedata.category(line.rstrip(f" {GAP}")[-1:] or " ").startswith("P")
