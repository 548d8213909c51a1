"""Split delimited text into records.

The csv module lets one unclosed quote swallow the rows after it, and forgets how a field was typed. Transcripts are
full of quotes and commas, so both matter here.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from tts_core.data.corpus.rows import has_audio_suffix

DELIMITERS = "|\t;,"
PUNCTUATION = ";,"  # the delimiters that also occur in ordinary text


@dataclass(frozen=True)
class Cell:
    typed: str
    inside: str | None = None  # the text between the quotes, if they are CSV quoting rather than part of the value

    @property
    def value(self) -> str:
        return (self.typed if self.inside is None else self.inside).strip()


@dataclass(frozen=True)
class Record:
    line: int
    cells: list[Cell]
    delimiter: str

    @property
    def values(self) -> list[str]:
        """Returns the cells' values, without empty ones at the end."""
        values = [cell.value for cell in self.cells]
        while values and not values[-1]:
            values.pop()
        return values

    def rejoined(self, first: int) -> "Record":
        """Undoes the splits at the commas of prose from cell `first` on. Unlike the file's, they precede a space."""
        cells = self.cells[: first + 1]
        if self.delimiter not in PUNCTUATION or cells[-1].typed.startswith(" "):
            return self
        for is_prose, run in groupby(self.cells[first + 1 :], lambda cell: cell.typed[:1] == " " and bool(cell.value)):
            cells += [Cell(self.delimiter.join(cell.typed for cell in (cells.pop(), *run)))] if is_prose else run
        return replace(self, cells=cells)

    def values_with_tail(self, last: int, is_padded: bool) -> list[str]:
        """Returns the values, with number `last` running on to the end of the line, or to its padding."""
        values = self.values
        tail = self.cells[last : len(values) + (not is_padded and len(self.cells) == len(values) + 1)]
        if len(tail) > 1 and tail[0].inside is None and tail[0].value:
            return [*values[:last], self.delimiter.join(cell.typed for cell in tail)]
        return values


def split_records(text: str, delimiter: str) -> list[Record]:
    """Returns every record that is not empty."""
    records = [_unwrap(record, delimiter) for record in _scan(text, delimiter)]
    records = [record for record in records if record.values]
    return records if delimiter in PUNCTUATION else _restore_spoken_quotes(records, delimiter)


def _scan(text: str, delimiter: str) -> Iterator[Record]:
    mark = re.escape(delimiter)
    field = re.compile(rf' *+"((?:[^"]++|"")*+)" *+(?={mark}|\n|\Z)')
    plain = re.compile(rf"[^{mark}\n]*")
    position, line = 0, 1
    while position < len(text):
        cells: list[Cell] = []
        while not cells or text[position - 1 : position] == delimiter:
            if (match := field.match(text, position)) and not _swallows_a_row(match[1], delimiter):
                cells.append(Cell(match[0], match[1].replace('""', '"')))
            else:
                match = plain.match(text, position)
                assert match
                cells.append(Cell(match[0]))
            position = match.end() + 1
        yield Record(line, cells, delimiter)
        line += 1 + sum(cell.typed.count("\n") for cell in cells)


def _unwrap(record: Record, delimiter: str) -> Record:
    """Splits a record that is one quoted cell with delimiters inside.

    A spreadsheet that did not know the delimiter holds each row in one cell, and saves some of them in quotes.
    """
    only, *others = record.cells
    if others or not only.inside or delimiter not in only.inside or "\n" in only.inside:
        return record
    return replace(record, cells=next(_scan(only.inside, delimiter)).cells)


def _swallows_a_row(inside: str, delimiter: str) -> bool:
    """Returns whether a quote opened in one row and closed by chance in another, rather than around a line break."""
    for line in inside.split("\n")[1:]:
        first, *rest = parts = line.split(delimiter)
        if any(has_audio_suffix(part.strip()) for part in parts):
            return True
        if rest and delimiter not in PUNCTUATION:
            return True
        # In prose a comma follows a word, and a space or a digit follows the comma.
        is_id = " " not in first.strip() and re.search(r"[\d_/\\]", first)
        if rest and (is_id or re.match(r"[^\s\d]", rest[0])):
            return True
    return "\n" in inside and has_audio_suffix(inside.partition("\n")[0].strip())


def _restore_spoken_quotes(records: list[Record], delimiter: str) -> list[Record]:
    """Keeps quotation marks that belong to the transcript, in a pipe- or tab-separated file.

    There, `"Hello."` counts as dialogue unless a program had a reason to quote the field.
    """
    filled = [(index, cell) for record in records for index, cell in enumerate(record.cells) if cell.value]
    quoted = Counter(index for index, cell in filled if cell.inside is not None)
    bare = {
        index for record in records[1:] for index, cell in enumerate(record.cells) if cell.value and not cell.inside
    }
    always_quoted = {index for index, count in quoted.items() if count >= 3 and index not in bare}
    reasons = {delimiter, "\n", '"'}
    if delimiter == "\t" and not any('"' in cell.typed for _, cell in filled if cell.inside is None):
        reasons.add(",")  # Excel quotes commas even between tabs, and never leaves a quote bare

    def restore(record: Record) -> Record:
        if all(cell.inside is not None for cell in record.cells if cell.value):
            return record
        cells = [
            cell if not cell.inside or index in always_quoted or reasons & set(cell.inside) else Cell(cell.typed)
            for index, cell in enumerate(record.cells)
        ]
        return replace(record, cells=cells)

    return [restore(record) for record in records]
