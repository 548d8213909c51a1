"""A user's lexicon: how to say certain words and phrases."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text, to_json
from tts_core.text.markup.spans import Span
from tts_core.text.splitting.pauses import mark_of
from tts_core.text.words import HAN, KANA, is_spoken

MAX_FILE_BYTES = 16 * 2**20
MAX_ENTRY_CHARS = 200
_DELIMITERS = "\t|=;,"
_WRITTEN_TITLE = re.compile(r"(?i)(word|phrase|grapheme|term|text|written|original|from)s?")
_SPOKEN_TITLE = re.compile(r"(?i)(pronunciation|respelling|phoneme|alias|replacement|spoken|say|say[ _-]as|ipa|to)s?")
_UNSPACED = re.compile(f"[{HAN}{KANA}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
_CONTRACTION = re.compile(r"'(?!s\b)\w")


@dataclass(frozen=True)
class Lexicon:
    entries: Mapping[str, str] = field(default_factory=dict)
    """From each word or phrase to its respelling, or to its /phonemes/."""

    def __or__(self, other: "Lexicon") -> "Lexicon":
        """Returns both, with `other` preferred."""
        if not (self.entries and other.entries):
            return other if other.entries else self
        kept = {word: said for word, said in self.entries.items() if word.lower() not in other.entries}
        return Lexicon({**kept, **other.entries})

    @classmethod
    def read(cls, path: Path) -> "Lexicon":
        if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, too large for a lexicon")
        return _parse(read_text(path), str(path))

    def dumps(self) -> bytes:
        return to_json(dict(self.entries)).encode()

    @classmethod
    def loads(cls, content: bytes, source: str) -> "Lexicon":
        try:
            entries = json.loads(content)
            if not all(word and said.strip() for word, said in entries.items()):
                raise ValueError("an entry is empty")
        except (ValueError, AttributeError) as error:
            raise UserError(f"the lexicon of {source} is damaged ({first_line(error)}): export it again") from error
        return cls(entries)

    def spans(self, text: str) -> Iterator[Span]:
        """Yields the text, with each whole word or phrase that has an entry as a sub or phoneme. The longest wins."""
        key, done, start = text.replace("’", "'"), 0, 0
        while self.entries and start < len(text):
            end, said = self._longest(key, start) if _is_edge(key, start) else (0, "")
            if said:
                is_phonemes = len(said) > 2 and said[0] == said[-1] == "/"
                tag, attribute = ("phoneme", ("ph", said[1:-1])) if is_phonemes else ("sub", ("alias", said))
                yield from (Span(text[done:start]), Span(text[start:end], tag=tag, attributes=(attribute,)))
                done = end
            start = max(end, start + 1)
        yield Span(text[done:])

    def may_go_on(self, text: str) -> bool:
        """Returns whether the text ends partway through an entry that has a stop in it, as in "Panic! At The"."""
        return " ".join(f"{text}.".lower().replace("’", "'").split())[:-1].endswith(self._beginnings)

    @cached_property
    def _beginnings(self) -> tuple[str, ...]:
        marked = (word.lower() for word in self.entries if any(map(mark_of, word[:-1])))
        return tuple(word[:end] for word in marked for end in range(len(word)) if any(map(mark_of, word[:end])))

    def _longest(self, text: str, start: int) -> tuple[int, str]:
        for end in (start + length for length in self._lengths if start + length <= len(text)):
            written = text[start:end]
            said = self.entries.get(written) or self._in_capitals.get(written) or self.entries.get(written.lower())
            if said and _is_edge(text, end) and not _CONTRACTION.match(text, end):
                return end, said
        return 0, ""

    @cached_property
    def _lengths(self) -> list[int]:
        return sorted(set(map(len, self.entries)), reverse=True)

    @cached_property
    def _in_capitals(self) -> dict[str, str]:
        return {word.upper(): said for word, said in self.entries.items() if not word.islower()}


def _is_edge(text: str, index: int) -> bool:
    pair = text[max(index - 1, 0) : index + 1]
    if index < len(text) and unicodedata.category(text[index])[0] == "M":
        return False
    is_inside = len(pair) == 2 and all(unicodedata.category(char)[0] in "LMN" for char in pair)
    return not is_inside or _UNSPACED.search(pair) is not None


@lru_cache(maxsize=4)  # a file is read for every request, so that a running server follows its edits
def _parse(content: str, source: str) -> Lexicon:
    lines = [(number, line.lstrip("\ufeff")) for number, line in enumerate(content.split("\n"), 1)]
    lines = [(number, line) for number, line in lines if line.strip(f' "{_DELIMITERS}') and not _is_comment(line)]
    if any(len(line) > 10 * MAX_ENTRY_CHARS for _, line in lines):
        raise UserError(f"{source} is not a lexicon: it has a line of over {10 * MAX_ENTRY_CHARS} characters")
    delimiter = max(_DELIMITERS, key=lambda each: sum(each in line for _, line in lines))
    rows = [(number, _cells(line, delimiter)) for number, line in lines]
    columns, rows = _columns(rows)
    entries: dict[str, str] = {}
    for number, cells in rows:
        word, said = (cells[column] if column < len(cells) else "" for column in columns or (0, 1))
        if not (word and is_spoken(said)) or (not columns and any(cells[2:])) or len(word) > MAX_ENTRY_CHARS:
            raise UserError(
                f"{source}, line {number}: expected a word or phrase, a tab, and its respelling or /phonemes/, "
                f"not {delimiter.join(cells)[:60]!r}"
            )
        if entries.setdefault(word.replace("’", "'"), said) != said:
            raise UserError(f"{source}, line {number}: {word!r} already has another entry: keep one")
    return Lexicon(entries)


def _is_comment(line: str) -> bool:
    return re.match(r"""\s*"?(#(\s|#|$)(?![=|])|sep=.\s*$)""", line) is not None and not line.startswith("#\t")


def _cells(line: str, delimiter: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t"))
    return [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]


def _columns(rows: list[tuple[int, list[str]]]) -> tuple[tuple[int, int] | None, list[tuple[int, list[str]]]]:
    """Returns the two columns that a header names, and the rows below it. Only titles may stand above a header."""
    for index, (_, cells) in enumerate(rows):
        found = [
            [n for n, cell in enumerate(cells) if title.fullmatch(cell)] for title in (_WRITTEN_TITLE, _SPOKEN_TITLE)
        ]
        if all(found):
            return (found[0][0], found[1][0]), [row for row in rows[index:] if row[1] != cells]
        if sum(map(bool, cells)) > 1:
            break
    return None, rows
