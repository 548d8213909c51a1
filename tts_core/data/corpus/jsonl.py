"""Reading rows from a file with one JSON object per line, or with one array of objects."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

from tts_core.base.encoding import has_surrogates
from tts_core.data.corpus.rows import Row, named_columns, numbered_lines, row_from_values

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # the id 1.10 is not 1.1


def parse_jsonl(text: str, source: Path) -> list[Row]:
    return [
        _row(entry.removesuffix(","), number, source) for number, entry in _array_items(text) or numbered_lines(text)
    ]


def _array_items(text: str) -> list[tuple[int, str]]:
    """Returns each item's starting line and text if the whole file is a JSON array of objects, and otherwise []."""
    items, position, line = [], 0, 1
    gap = re.compile(r"\s*\[\s*(?=\{)").match(text)
    while gap:
        try:
            _, end = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return []
        line += text.count("\n", position, gap.end())
        position = gap.end()
        items.append((line, text[position:end]))
        gap = re.compile(r"\s*,\s*(?=\{)").match(text, end)
    return items if items and text[end:].strip() == "]" else []


def _row(line: str, number: int, source: Path) -> Row:
    unread = Row(source, number, text=line)
    try:
        entry = _DECODER.decode(line)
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
        if not isinstance(values[index], str) or has_surrogates(values[index]):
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
