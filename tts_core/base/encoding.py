"""Handling two faults in users' text: byte order marks inside a file, and lone surrogates."""

import json
import re
from pathlib import Path
from typing import Any

from tts_core.base.files import read_text


def read_joined_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """Reads a text file, dropping the byte order marks that `cat` leaves at the start of a line when it joins files.

    This does not suit a vocabulary, in which that character may be a token.
    """
    return re.sub("(?m)^\ufeff+", "", read_text(path, encoding))


def has_surrogates(text: str) -> bool:
    """Returns whether `text` cannot be stored as UTF-8. Undecodable file names and JSON escapes give such text."""
    return bool(re.search("[\ud800-\udfff]", text))


def parse_json(text: str) -> Any:
    """Parses JSON, and raises a ValueError if any string in it has a lone surrogate."""
    value = json.loads(text)
    if has_surrogates(json.dumps(value, ensure_ascii=False)):
        raise ValueError("lone surrogates are not valid Unicode")
    return value
