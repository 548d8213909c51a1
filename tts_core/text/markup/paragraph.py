"""The clean words of one block of Markdown, as it arrives."""

import re
from collections.abc import Callable, Container, Iterator

from markdown_it.rules_block.table import escapedSplit

from tts_core.text.markup.emoji import without_emoji
from tts_core.text.markup.inline import BREAK, CELL, read_inline
from tts_core.text.markup.layout import Layout
from tts_core.text.markup.spans import GAP, SENTENCE_PAUSE_S, Item, Pause
from tts_core.text.tokenizer import MAX_TEXT_CHARS, check_speakable
from tts_core.text.words import HAN, KANA, is_spoken

MAX_OPEN_CHARS = 2000
"""A mark that is not closed within this many characters is text."""
_MAX_TRIES = 30  # to find the held marks closed, so that a text of nothing but marks takes linear time
_WORD = re.compile(rf"[^\s{HAN}{KANA}]*+.", re.DOTALL)
_MARK = re.compile(r"[*_~`|\[\]<>&$\\={}【】\ue200]|(?<!\w)\)|\)(?!\w)")


class Paragraph:
    """Passes on each word once it is whole, but holds the words after an opening mark until that is closed.

    It decides word by word, so the fragments change nothing.
    """

    def __init__(self, warn: Callable[[str], None], spoken_emoji: Container[str]) -> None:
        self._warn, self._spoken_emoji, self._layout = warn, spoken_emoji, Layout()
        self._partial, self._held, self._num_tries = "", "", 0
        self._last_char = ""  # of the line, leaving out spaces

    def feed(self, source: str) -> Iterator[Item]:
        source, clean, place = self._partial + source, [], 0
        while word := _WORD.match(source, place):
            clean.append(self._after(word[0]))
            place = word.end()
        self._partial = source[place:]
        if len(self._partial) > MAX_TEXT_CHARS:
            check_speakable(self._partial)
        return self.add("".join(clean))

    def add(self, clean: str) -> Iterator[Item]:
        """Takes text that has no markup."""
        for piece in re.split(f"([{BREAK}{CELL}])", without_emoji(clean, self._spoken_emoji)):
            if piece == BREAK:
                yield from self._end_line(SENTENCE_PAUSE_S)
                continue
            if piece == CELL:
                piece = " " if self._last_char in ".,;:!?。，" else f"{GAP}, "
            self._last_char = piece.rstrip(f" \t\n{GAP}")[-1:] or self._last_char
            yield from self._layout.feed(piece, is_last=False)

    def end(self, pause_s: float, row: str = "", is_row: bool = False) -> Iterator[Item]:
        """Ends the block. `row` is the rest of it, and `is_row` says that its bars separate a table's cells."""
        source = self._held + self._partial + row
        self._partial, self._held, self._num_tries = "", "", 0
        yield from self.add(self._cells(source) if is_row else self._clean(source))
        yield from self._end_line(pause_s)

    def _end_line(self, pause_s: float) -> Iterator[Item]:
        yield from (*self._layout.feed("", is_last=True), Pause(pause_s))
        self._layout, self._last_char = Layout(), ""

    def _after(self, word: str) -> str:
        """Returns the clean text that this word releases."""
        if not self._held and not _MARK.search(word):
            return word
        if len(word) > MAX_TEXT_CHARS:
            check_speakable(word)
        self._held += word
        if len(self._held) <= MAX_OPEN_CHARS:
            is_young = self._num_tries < (6 if "$" in self._held else 2)  # a price or a lone sign is soon known
            may_close = is_young or _MARK.search(word)
            if not may_close or self._num_tries >= _MAX_TRIES:
                return ""
            self._num_tries += 1
            if read_inline(self._held).is_open:
                return ""
        source, self._held, self._num_tries = self._held, "", 0
        return self._clean(source)

    def _clean(self, source: str) -> str:
        text, _, tags = read_inline(source)
        if tags:
            self._warn(
                f"SSML such as {tags[0][:40]} has no effect unless the text starts with <speak>, and is left out"
            )
        return text

    def _cells(self, row: str) -> str:
        cells = (self._clean(cell).replace(BREAK, CELL) for cell in escapedSplit(row.strip()))
        return "".join(CELL + cell for cell in cells if is_spoken(cell) or cell.strip() in self._spoken_emoji)
