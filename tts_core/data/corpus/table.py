"""Rows from a delimited file. The delimiter is settled first, and then what the columns mean."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.columns import false_text_columns, named_columns, named_row, plain_name
from tts_core.data.corpus.delimited import DELIMITERS, PUNCTUATION, Record, split_records
from tts_core.data.corpus.layout import known_layout
from tts_core.data.corpus.rows import Row, has_audio_suffix, numbered_lines

log = logging.getLogger(__name__)

MAX_TITLE_LINES = 50


def parse_table(text: str, source: Path) -> list[Row]:
    """Returns a row for every record but the header and any title lines above it."""
    header, records = read_records(text, source)
    if not records:
        return []
    mark = records[0].delimiter
    body = records[records.index(header) :] if header else records
    is_padded = len({len(each.cells) for each in body}) == 1 or not any(each.cells[-1].value for each in body)
    if header:
        names = tuple(header.values)
        records = [record for record in records if tuple(record.values) != names]  # joined files repeat their header
        columns = _header_columns(header, records, source)
        records = [each for each in records if each.line > header.line or not _is_title(each, names, columns, source)]
        records = [each.rejoined(columns["text"]) if len(each.values) > len(names) else each for each in records]
    else:
        records = [record.rejoined(1) for record in records]
        names = known_layout(records, source)
        columns = named_columns(names)
    # Under a padded header, further cells may be notes in a column without a name.
    is_open = mark in PUNCTUATION and columns["text"] == len(header.cells if header else names) - 1

    def row(record: Record) -> Row:
        values = record.values_with_tail(len(names) - 1, is_padded) if is_open else record.values
        row = named_row(source, record.line, names, values, columns)
        if len(values) > len(names):
            return row.rejected("too many fields", f"{len(values)}, not {len(names)}: quote a field with {mark!r}")
        return row

    return list(map(row, records))


def read_records(text: str, source: Path) -> tuple[Record | None, list[Record]]:
    """Returns the header, if there is one, and all records, including that."""
    stated = re.match(r'"?sep=([^\n])"?[,;\t ]*(?=\n|\Z)', text, re.IGNORECASE)  # Excel's hint
    mark = stated[1] if stated else _delimiter(numbered_lines(text), source)
    records = split_records(text[stated.end() if stated else 0 :], mark)
    return next(filter(_is_header, records[: MAX_TITLE_LINES + 1]), None), records


def _delimiter(lines: list[tuple[int, str]], source: Path) -> str:
    """Returns the delimiter of a header that nothing doubtful precedes, or else the one that most lines begin with."""
    for _, line in lines[: MAX_TITLE_LINES + 1]:
        marks = [mark for mark in DELIMITERS if mark in line]
        if len(marks) > 1 or line.count('"') % 2:
            break
        if marks and any(map(_is_header, split_records(line, marks[0]))):
            return marks[0]
    votes = Counter(_first_delimiter(line) for _, line in lines)
    if lines and set(votes) == {None}:
        raise UserError(f"{source}, line {lines[0][0]}: no pipe, tab, comma or semicolon: write each row as audio|text")
    return max(DELIMITERS, key=votes.__getitem__)


def _first_delimiter(line: str) -> str | None:
    """Returns the delimiter after an audio file's name, or else the first pipe or tab, or else the first of all."""
    places = sorted((line.find(mark), mark) for mark in DELIMITERS if mark in line.rstrip("|"))
    after_file = [mark for place, mark in places if has_audio_suffix(line[:place].strip('" '))]
    unlike_prose = [mark for _, mark in places if mark not in PUNCTUATION]
    return next(iter(after_file + unlike_prose + [mark for _, mark in places]), None)


def _is_header(record: Record) -> bool:
    """Returns whether the record names an audio and a text column, other than by chance in a transcript."""
    names = tuple((record if named_columns(tuple(record.values[:1])) else record.rejoined(1)).values)
    columns = named_columns(names)
    is_named = "audio" in columns and "text" in columns and not names[columns["text"]].endswith((".", "!", "?"))
    return is_named and not any(map(has_audio_suffix, names))


def _header_columns(header: Record, records: list[Record], source: Path) -> Mapping[str, int]:
    names = tuple(header.values)
    entries = (dict(zip(names, each.values, strict=False)) for each in records if each.line > header.line)
    columns = named_columns(names, false_text_columns(entries, source))
    for index in columns.values():
        if [plain_name(name) for name in names].count(plain_name(names[index])) > 1:
            raise UserError(f"{source}, line {header.line}: two columns are named {names[index]!r}: rename one")
    if "text" not in columns:
        raise UserError(f"{source}, line {header.line}: the header has no transcript column: name that column text")
    log.info("%s: %s", source, ", ".join(f"{role} from {names[index]!r}" for role, index in columns.items()))
    return columns


def _is_title(record: Record, names: Sequence[str], columns: Mapping[str, int], source: Path) -> bool:
    """Returns whether a line above the header is a title, and not a row that sorting has moved there."""
    row = named_row(source, record.line, names, record.values, columns)
    if any(map(has_audio_suffix, record.values)) or (row.text and not re.search(r"^#| |:$", row.audio)):
        return False
    log.info("%s, line %d: taken as a title", source, record.line)
    return True
