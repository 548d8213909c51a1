"""The speech of one request. A client often passes on a text that nobody can correct, so what can be said is said."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import fields, replace
from functools import cache
from itertools import groupby

import torch

from tts_core.base.errors import UserError
from tts_core.infer.request import Request, Result
from tts_core.server.config import MAX_BREAK_S, SAMPLE_RATE
from tts_core.server.errors import own_faults
from tts_core.speaking.pipeline import Pipeline, Stream
from tts_core.text.markup.spans import Part
from tts_core.text.pronounced import PRONOUNCED, as_written
from tts_core.text.reader import Reader
from tts_core.text.script import Script
from tts_core.text.tokenizer import NothingToSay
from tts_core.text.words import HAN, KANA, is_spoken

MOMENT_S = 0.25
_UNSPACED_LETTER = re.compile(f"[{HAN}{KANA}]")
_ORPHANED_MARKS = re.compile(r'^[\s,.;:?!]+|[,;:](?=[,.;:?!])| ?[«“"(] ?[»”")](?!\w)')
_CHARACTER = re.compile(f"{PRONOUNCED.pattern}|.", re.DOTALL)

log = logging.getLogger(__name__)


class _UncheckedReader(Reader):
    def checked(self, normalized: str) -> str:
        return normalized

    @classmethod
    def like(cls, reader: Reader) -> Reader:
        return cls(**{each.name: getattr(reader, each.name) for each in fields(reader)})


class Utterance:
    def __init__(self, pipeline: Pipeline, request: Request, seed: int) -> None:
        with own_faults():
            self._stream = Stream(pipeline, request, seed)
        reader_of = cache(lambda speaker: _UncheckedReader.like(self._stream.reader_of(speaker)))
        self._script = Script(reader_of(None), reader_of)
        self._has_audio = False
        self.skipped: dict[str, None] = {}
        """The words that the voice cannot read, in their order."""

    def feed(self, fragment: str, is_last: bool = False) -> Iterator[Result]:
        """Yields the pieces that `fragment` completes. All of them are read before the first is spoken."""
        for has_words, parts in groupby(self._read(fragment, is_last), lambda part: is_spoken(part.spoken)):
            with own_faults():
                for piece in self._stream.pieces(list(parts)) if has_words else map(_silence_of, parts):
                    self._has_audio = True
                    yield piece
        if is_last and not self._has_audio:
            yield _silence_of(Part())

    def _read(self, fragment: str, is_last: bool) -> list[Part]:
        try:
            parts = self._script.feed(fragment, is_last)
        except NothingToSay:
            parts = []
        for part in parts:
            if max(part.pause_before_s or 0, part.pause_after_s or 0) > MAX_BREAK_S:
                raise UserError(f"a break may last {MAX_BREAK_S:g} s here: shorten that by {part.text[:40]!r}")
        num_known = len(self.skipped)
        parts = [replace(part, spoken=self._readable(part)) for part in parts]
        if news := list(self.skipped)[num_known:]:
            log.warning("left out the words that the voice cannot read: %s", ", ".join(news))
        return parts

    def _readable(self, part: Part) -> str:
        normalized, reader = part.spoken, self._stream.reader_of(part.prosody.speaker)

        @cache
        def is_unreadable(text: str) -> bool:
            try:
                return is_spoken(text) and not reader.checked(text)
            except UserError:
                return True

        if not is_unreadable(normalized):
            return normalized
        rest, follows_gap = "", False
        for is_skipped, run in groupby(_words_and_gaps(normalized), is_unreadable):
            text = "".join(run)
            if is_skipped:
                self.skipped[as_written(text)] = None
            else:  # the mark after a word that is left out closes the word before it
                rest = (rest.rstrip() if follows_gap and text[0] in " ,.;:?!" else rest) + text
            follows_gap = is_skipped
        rest = " ".join(_ORPHANED_MARKS.sub("", rest).split())
        return reader.checked(rest) if is_spoken(rest) else ""


def _words_and_gaps(normalized: str) -> Iterator[str]:
    """Each Chinese or Japanese character counts as a word, and so does a phrase with given phonemes."""

    def is_in_word(char: str) -> bool:
        return len(char) == 1 and unicodedata.category(char)[0] in "LMN" and not _UNSPACED_LETTER.match(char)

    for is_word, chars in groupby((match[0] for match in _CHARACTER.finditer(normalized)), is_in_word):
        run = list(chars)
        yield from ["".join(run)] if is_word else run


def _silence_of(part: Part) -> Result:
    duration_s = (part.pause_before_s or 0) + (part.pause_after_s or 0) or MOMENT_S
    return Result(torch.zeros(round(duration_s * SAMPLE_RATE)), SAMPLE_RATE)
