"""A user's lexicon: how to say certain words and phrases."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text, to_json
from tts_core.text.documents import check_not_a_document
from tts_core.text.markup.lexicon_tables import MAX_ENTRY_CHARS, read_table
from tts_core.text.markup.pls import is_pls, read_pls
from tts_core.text.markup.spans import Span
from tts_core.text.splitting.pauses import mark_of
from tts_core.text.words import HAN, KANA, is_spoken

MAX_FILE_BYTES = 16 * 2**20
UNSPACED_SCRIPT = re.compile(f"[{HAN}{KANA}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]")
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
        content = path.read_bytes() if path.is_file() else b""  # XML names its own encoding
        check_not_a_document(content, path)
        return _parse(content if is_pls(content) else read_text(path), str(path))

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
    return not is_inside or UNSPACED_SCRIPT.search(pair) is not None


@lru_cache(maxsize=4)  # a file is read for every request, so that a running server follows its edits
def _parse(content: str | bytes, source: str) -> Lexicon:
    if isinstance(content, bytes):
        return Lexicon(read_pls(content, source))
    return Lexicon(_read_json(content, source) if re.match(r'\s*\{\s*"', content) else read_table(content, source))


def _read_json(content: str, source: str) -> dict[str, str]:
    try:
        entries = json.loads(unicodedata.normalize("NFC", content))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source} is not valid JSON: {first_line(error)}") from None
    for word, said in entries.items():
        if not (0 < len(word.strip()) <= MAX_ENTRY_CHARS and isinstance(said, str) and is_spoken(said)):
            raise UserError(f"{source}: expected a respelling or /phonemes/ for {word[:40]!r}")
    return {word.strip().replace("’", "'"): said.strip() for word, said in entries.items()}
