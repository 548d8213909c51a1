"""Rows from a file with one JSON object a line."""

import json
import math
from dataclasses import replace
from pathlib import Path

from tts_core.data.corpus.rows import Row, named_columns, numbered_lines, row_from_values


def parse_jsonl(text: str, source: Path) -> list[Row]:
    # An array written with one object a line differs only by its brackets and commas.
    lines = [(number, line.removesuffix(",")) for number, line in numbered_lines(text) if line not in ("[", "]")]
    return [_row(line, number, source) for number, line in lines]


def _row(line: str, number: int, source: Path) -> Row:
    unread = Row(source, number, text=line)
    try:
        entry = json.loads(line, parse_int=str, parse_float=str, strict=False)  # the id 1.10 is not 1.1
    except (ValueError, RecursionError) as error:
        return unread.rejected("not a JSON object", f"write one object a line ({getattr(error, 'msg', 'too deep')})")
    if not isinstance(entry, dict):
        return unread.rejected("not a JSON object", "write one object a line")

    # Hugging Face datasets nest the path: {"audio": {"path": ...}}.
    entry = {key: value.get("path", value) if isinstance(value, dict) else value for key, value in entry.items()}
    entry = {key: value for key, value in entry.items() if value is not None}
    keys, values = list(entry), list(entry.values())
    columns = named_columns(keys)
    for index in columns.values():
        if not isinstance(values[index], str) or any("\ud800" <= char <= "\udfff" for char in values[index]):
            return unread.rejected("a value is not text", f"see {keys[index]!r}")
    row = row_from_values(source, number, values, columns)
    for role in ("audio", "text"):
        if role not in columns:
            return row.rejected(f'no "{role}" key', f"the keys with values are {', '.join(keys)}")
    if "offset" not in entry:  # as in NeMo's manifests; a duration alone only describes the file
        return row
    try:
        start_s, duration_s = float(entry["offset"]), float(entry.get("duration", math.inf))
    except (ValueError, TypeError):
        return row.rejected("bad segment times", "offset and duration are in seconds")
    return replace(row, start_s=start_s, end_s=start_s + duration_s if "duration" in entry else None)
