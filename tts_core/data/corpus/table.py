"""Rows from a delimited file: find its delimiter and what its columns mean."""

import logging
import re
from collections import Counter
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.delimited import DELIMITERS, PUNCTUATION, Cell, Record, split_records
from tts_core.data.corpus.layout import guess_columns
from tts_core.data.corpus.rows import Row, has_audio_suffix, named_columns, numbered_lines, plain_name, row_from_values

log = logging.getLogger(__name__)

MAX_TITLE_LINES = 50


def parse_table(text: str, source: Path) -> list[Row]:
    delimiters = DELIMITERS
    if stated := re.match(r'"?sep=([^\n])"?[,;\t ]*(?=\n|\Z)', text, re.IGNORECASE):  # Excel's hint
        delimiters, text = stated[1], text[stated.end() :]
    lines = numbered_lines(text)
    if not lines:
        return []
    for number, line in lines[: MAX_TITLE_LINES + 1]:
        for delimiter in delimiters:
            if _is_header([name.strip('" ') for name in line.split(delimiter)]):
                return _with_header(split_records(text, delimiter), number, delimiter, source)
    votes = Counter(_first_delimiter(line, delimiters) for _, line in lines)
    delimiter = max(delimiters, key=votes.__getitem__)
    if not votes[delimiter]:
        raise UserError(f"{source}, line {lines[0][0]}: no pipe, tab, comma or semicolon: write each row as audio|text")
    return _without_header(split_records(text, delimiter), delimiter, source)


def _is_header(names: list[str]) -> bool:
    return {"audio", "text"} <= named_columns(names).keys() and not any(map(has_audio_suffix, names))


def _first_delimiter(line: str, delimiters: str) -> str | None:
    """Returns the delimiter that ends the line's first field.

    A comma before a pipe or a tab counts as part of the field, unless it follows an audio file's name.
    """
    places = sorted((line.find(mark), mark) for mark in delimiters if mark in line.rstrip("|"))
    after_file = [mark for place, mark in places if has_audio_suffix(line[:place].strip('" '))]
    unlike_prose = [mark for _, mark in places if mark not in PUNCTUATION]
    return next(iter(after_file + unlike_prose + [mark for _, mark in places]), None)


def _with_header(records: list[Record], header_line: int, delimiter: str, source: Path) -> list[Row]:
    header = next((record for record in records if record.line == header_line), None)
    if header is None or not _is_header(header.values):
        raise UserError(f"{source}, line {header_line}: the header's quotes enclose several names: remove them")
    names, columns = header.values, named_columns(header.values)
    for index in columns.values():
        if [plain_name(name) for name in names].count(plain_name(names[index])) > 1:
            raise UserError(f"{source}, line {header_line}: two columns are named {names[index]!r}: rename one")
    log.info("%s: %s", source, ", ".join(f"{role} from {names[index]!r}" for role, index in columns.items()))

    padded = _is_padded([record for record in records if record.line >= header_line])
    rows = []
    for record in records:
        if record.line < header_line and not any(map(has_audio_suffix, record.values)) and _is_title(record, columns):
            log.info("%s, line %d: taken as a title", source, record.line)
        elif record.values != names:  # files joined with cat repeat their header
            if len(record.values) > len(names):
                record = _join_prose(record, columns["text"], delimiter)
            # Under a padded header, further cells may be notes in a column without a name.
            open_ended = columns["text"] == len(names) - 1 and len(header.cells) == len(names)
            rows.append(_row(record, columns, len(names), delimiter, source, open_ended=open_ended, padded=padded))
    return rows


def _is_title(record: Record, columns: dict[str, int]) -> bool:
    """Returns whether a line above the header is a title.

    A line with a transcript and an id-like name is a data row instead, as happens when a file has been sorted.
    """
    row = row_from_values(Path(), record.line, record.values, columns)
    return not row.text or " " in row.audio or row.audio.endswith(":") or row.audio.startswith("#")


def _without_header(records: list[Record], delimiter: str, source: Path) -> list[Row]:
    if not records:
        return []
    first = next((record for record in records if len(record.values) > 1), records[0])
    if "audio" in named_columns(first.values[:1]) and all(re.fullmatch(r"[\w ]{0,30}", name) for name in first.values):
        raise UserError(f"{source}, line {first.line}: the header has no transcript column: name that column text")
    padded = _is_padded(records)
    if 2 * sum(any(map(has_audio_suffix, record.values[1:])) for record in records) <= len(records):  # audio is first
        records = [_join_prose(record, 1, delimiter) for record in records]
    columns, width = guess_columns(records, delimiter, source)
    open_ended = columns["text"] == width - 1
    return [_row(record, columns, width, delimiter, source, open_ended=open_ended, padded=padded) for record in records]


def _is_padded(records: list[Record]) -> bool:
    """Returns whether trailing delimiters are a spreadsheet's empty columns, rather than the text's commas."""
    return len({len(record.cells) for record in records}) == 1 or not any(record.cells[-1].value for record in records)


def _join_prose(record: Record, index: int, delimiter: str) -> Record:
    """Rejoins a transcript at `index` that was split at its own commas, such as `Well, she said`.

    Unlike the file's delimiters, such a comma has a space after it.
    """
    cells = record.cells
    if delimiter not in PUNCTUATION or len(cells) <= index + 1 or cells[index].typed.startswith(" "):
        return record
    end = index + 1
    while end < len(cells) and cells[end].typed.startswith(" ") and cells[end].value:
        end += 1
    if end == index + 1:
        return record
    joined = Cell(delimiter.join(cell.typed for cell in cells[index:end]))
    return Record(record.line, [*cells[:index], joined, *cells[end:]])


def _row(
    record: Record, columns: dict[str, int], width: int, delimiter: str, source: Path, *, open_ended: bool, padded: bool
) -> Row:
    """Returns the record as a row. If `open_ended`, the transcript runs to the end of the line, including commas."""
    values = record.values
    if open_ended and delimiter in PUNCTUATION:
        ends_with_comma = not padded and len(record.cells) == len(values) + 1
        tail = record.cells[width - 1 : len(values) + ends_with_comma]
        if len(tail) > 1 and tail[0].inside is None and tail[0].value:
            values = [*values[: width - 1], delimiter.join(cell.typed for cell in tail)]
    row = row_from_values(source, record.line, values, columns)
    if len(values) > width:
        return row.rejected("too many fields", f"{len(values)}, not {width}: quote a field that holds {delimiter!r}")
    return row
