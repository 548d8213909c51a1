"""Reading users' text: its --encoding, byte order marks inside a file, and lone surrogates."""

import json
import re
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError
from tts_core.base.files import read_text


def check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError:
        raise UserError(f"--encoding {encoding} is unknown: use a Python name such as cp1252 or utf-16") from None


def read_joined_text(path: Path, encoding: str = "utf-8-sig") -> str:
    """Reads a text file, dropping the byte order marks that `cat` leaves at the start of a line when it joins files.

    This does not suit a vocabulary, in which that character may be a token.
    """
    check_encoding(encoding)
    cure = 'name its encoding, as in --encoding cp1252, or --encoding utf-16 for Excel\'s "Unicode text"'
    text = read_text(path, encoding, cure)
    if "\0" in text:
        raise UserError(f"{path} holds NUL bytes: {cure}")
    if text.startswith(("ï»¿", "п»ї")):  # UTF-8's byte order mark, as cp1252 and cp1251 misread it
        raise UserError(f"{path} is in UTF-8, not {encoding}: leave out --encoding")
    return re.sub("(?m)^\ufeff+", "", text)


def has_surrogates(text: str) -> bool:
    """Returns whether `text` cannot be stored as UTF-8. Undecodable file names and JSON escapes give such text."""
    return bool(re.search("[\ud800-\udfff]", text))


def parse_json(text: str) -> Any:
    """Parses JSON, and raises a ValueError if any string in it has a lone surrogate."""
    value = json.loads(text)
    if has_surrogates(json.dumps(value, ensure_ascii=False)):
        raise ValueError("lone surrogates are not valid Unicode")
    return value
