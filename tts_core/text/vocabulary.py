"""The table from tokens to ids, and the files that hold it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import read_text

SPACE = " "
SPACE_SYMBOL = "▁"  # k2 refuses whitespace in a symbol
MAX_FILE_BYTES = 16 * 2**20
_MAX_LISTED = 20

_TABLE_LINE = re.compile(r"(?:[ \t]*+([^ \t]++))?[ \t]++([0-9]{1,9})[ \t]*")
_ESCAPE = re.compile(r"<U\+((?:10|[1-9A-F])?[0-9A-F]{4})>")
_LINE_BREAKS = {"\n": "<U+000A>", "\r": "<U+000D>"}  # only the byte front end has these tokens


@dataclass(frozen=True)
class Vocabulary:
    """Distinct tokens. A token's id is its position."""

    tokens: tuple[str, ...]
    unheard: frozenset[str] = field(default=frozenset(), compare=False)
    """The tokens that have an id, but that the corpora had too seldom, or never, for a model to learn them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tokens", tuple(self.tokens))
        if "" in self or len(self._ids) < len(self):
            raise ValueError("a vocabulary's tokens must be distinct and not empty")

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    @cached_property
    def heard(self) -> frozenset[str]:
        return frozenset(self.tokens) - self.unheard

    def __len__(self) -> int:
        return len(self.tokens)

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def ids(self, tokens: Iterable[str]) -> list[int]:
        tokens = list(tokens)
        if unknown := [token for token in dict.fromkeys(tokens) if token not in self]:
            raise UserError(
                f"not in the vocabulary: {describe(unknown)}. Reword the text, or train on a corpus that has them"
                " (an F5 model gains them by fine-tuning)"
            )
        return [self._ids[token] for token in tokens]

    def extended(self, tokens: Iterable[str]) -> "Vocabulary":
        """Returns a vocabulary with the same ids, followed by the new tokens, sorted. All `tokens` are heard."""
        added = set(tokens)
        return Vocabulary((*self.tokens, *sorted(added - set(self.tokens))), self.unheard - added)

    @classmethod
    def build(cls, tokens: Iterable[str]) -> "Vocabulary":
        """Returns a vocabulary with the space as id 0, followed by the tokens in sorted order."""
        return cls((SPACE,)).extended(tokens)

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        return cls.parse(_content(path), str(path))

    @classmethod
    def read_as_f5(cls, path: Path) -> "Vocabulary":
        """Reads a vocab.txt as F5-TTS does, which refuses nothing.

        It has a row for each distinct line, even an empty one, and a repeated token has the id of its last line.
        The rows that no text can reach are unheard placeholders here.
        """
        lines = _content(path).replace("\r\n", "\n").removesuffix("\n").split("\n")
        ids = {line: index for index, line in enumerate(lines)}
        reached = {index: line for line, index in ids.items() if line}
        tokens = tuple(reached.get(index, f"<unused-{index}>") for index in range(len(ids)))
        return cls(tokens, frozenset(tokens) - ids.keys())

    @classmethod
    def parse(cls, text: str, source: str | Path) -> "Vocabulary":
        """Parses a symbol table (tokens.txt) or a list with one token per line (vocab.txt).

        `source` is for messages.
        """
        # Splitlines() and strip() are avoided, since they would treat tokens such as U+0085 and U+3000 as whitespace.
        lines = text.replace("\r\n", "\n").rstrip("\n").split("\n")
        if lines == [""]:
            raise UserError(f"{source} is empty: make it with tts-core vocabulary")
        is_table = any(_TABLE_LINE.fullmatch(line) for line in lines)
        tokens = _parse_table(lines, source) if is_table else _parse_list(lines, source)
        if repeated := [token for token, count in Counter(tokens).items() if count > 1]:
            ids = [index for index, token in enumerate(tokens) if token == repeated[0]]
            raise UserError(f"{source} gives {describe(repeated[:1])} both id {ids[0]} and id {ids[1]}: keep one")
        return cls(tuple(tokens))

    def dumps(self) -> str:
        """Returns the content of tokens.txt, which k2.SymbolTable can read."""
        return "".join(f"{to_symbol(token)} {index}\n" for index, token in enumerate(self.tokens))

    def dumps_f5(self) -> str:
        """Returns the content of a vocab.txt in F5-TTS's format."""
        return "".join(f"{_LINE_BREAKS.get(token, token)}\n" for token in self.tokens)


def describe(tokens: Iterable[str]) -> str:
    """Returns the first few tokens with their code points, which tell look-alike and invisible characters apart."""
    tokens = list(tokens)
    shown = (f"{token!r} ({' '.join(f'U+{ord(char):04X}' for char in token)})" for token in tokens[:_MAX_LISTED])
    return ", ".join(shown) + (f" and {len(tokens) - _MAX_LISTED} more" if len(tokens) > _MAX_LISTED else "")


def to_symbol(token: str) -> str:
    if token == SPACE:
        return SPACE_SYMBOL
    is_ambiguous = token == SPACE_SYMBOL or _ESCAPE.search(token)
    return "".join(
        f"<U+{ord(char):04X}>" if is_ambiguous or char == SPACE or not char.isprintable() else char for char in token
    )


def _content(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, too large for a tokens.txt or vocab.txt")
    return read_text(path)


def _from_symbol(symbol: str | None) -> str:
    if symbol is None or symbol == SPACE_SYMBOL:
        return SPACE
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), symbol)


def _parse_table(lines: list[str], source: str | Path) -> list[str]:
    by_id: dict[int, str] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip(" \t"):
            continue
        if not (match := _TABLE_LINE.fullmatch(line)):
            raise UserError(f"{source}, line {number}: expected a symbol, a space and an id, not {line[:40]!r}")
        if int(match[2]) in by_id:
            raise UserError(f"{source}, line {number}: id {match[2]} is used twice: give each symbol its own")
        by_id[int(match[2])] = _from_symbol(match[1])
    if missing := set(range(len(by_id))) - set(by_id):
        raise UserError(f"{source} has no symbol for id {min(missing)}: ids must count from 0 with no gap")
    return [by_id[index] for index in range(len(by_id))]


def _parse_list(lines: list[str], source: str | Path) -> list[str]:
    line_breaks = {escape: char for char, escape in _LINE_BREAKS.items()}
    tokens = [line_breaks.get(line, line) for line in (lines[0] or SPACE, *lines[1:])]  # icefall leaves line 1 empty
    for number, token in enumerate(tokens, 1):
        if not token or (len(token) > 1 and (SPACE in token or "\t" in token)):
            raise UserError(f"{source}, line {number}: expected one token, not {token[:40]!r}: use the original file")
    if SPACE not in tokens:
        raise UserError(
            f"{source} is neither a tokens.txt (a symbol, a space and an id a line)"
            " nor a vocab.txt (a token a line, one of them the space)"
        )
    return tokens
