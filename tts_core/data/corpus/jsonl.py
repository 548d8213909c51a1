"""Reading rows from a file with one JSON object per line, or with one array of objects."""

import json
import re
from pathlib import Path
from typing import Any

from tts_core.base.encoding import has_surrogates
from tts_core.data.corpus.columns import false_text_columns, named_columns, named_row
from tts_core.data.corpus.rows import Row, numbered_lines

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # the id 1.10 is not 1.1


def parse_jsonl(text: str, source: Path) -> list[Row]:
    lines = [Row(source, number, text=line) for number, line in _array_items(text) or numbered_lines(text)]
    skipped = false_text_columns((entry for entry in map(_entry, lines) if isinstance(entry, dict)), source)
    return [_row(line, skipped) for line in lines]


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


def _entry(line: Row) -> dict[str, Any] | Row:
    """Returns the object that is the text of `line`, without its nulls, or else that row as rejected."""
    try:
        entry = _DECODER.decode(line.text.removesuffix(","))
    except (ValueError, RecursionError) as error:
        return line.rejected("not a JSON object", f"write one object a line ({getattr(error, 'msg', 'too deep')})")
    if not isinstance(entry, dict):
        return line.rejected("not a JSON object", "write one object a line")
    # Hugging Face datasets nest the path: {"audio": {"path": ...}}.
    entry = {key: value.get("path", value) if isinstance(value, dict) else value for key, value in entry.items()}
    return {key: value for key, value in entry.items() if value is not None}


def _row(line: Row, skipped: frozenset[str]) -> Row:
    if isinstance(entry := _entry(line), Row):
        return entry
    keys, values = tuple(entry), list(entry.values())
    columns = named_columns(keys, skipped)
    if "text" not in columns:  # with no other transcript on the line, a plain number is one
        columns = named_columns(keys, frozenset(key for key in skipped if not str(entry.get(key)).isdecimal()))
    for index in columns.values():
        if not isinstance(values[index], str) or has_surrogates(values[index]):
            return line.rejected("a value is not text", f"see {keys[index]!r}")
    row = named_row(line.source, line.line, keys, values, columns)
    for role in ("audio", "text"):
        if role not in columns:
            return row.rejected(f'no "{role}" key', f"the keys with values are {', '.join(keys)}")
    return row
