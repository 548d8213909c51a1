"""Which outputs of a folder are finished, and under what settings they were made."""

import hashlib
import json
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from tts_core.base.files import file_digest
from tts_core.infer.request import Request

Row = dict[str, Any]
"""A line of results.jsonl."""


class Journal:
    """A record of finished outputs. Each rank appends to its own file, so a killed job loses at most one batch."""

    def __init__(self, output_dir: Path, rank: int, settings: str) -> None:
        self._output_dir, self._settings = output_dir, settings
        self._path = output_dir / ".journal" / f"rank-{rank}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._made: dict[tuple[str, str], Row] = {}
        for path in self._path.parent.glob("rank-*.jsonl"):
            for line in path.read_bytes().split(b"\n"):
                with suppress(ValueError):  # a kill can leave half a line
                    key, digest, row = json.loads(line)
                    self._made[key, digest] = row
        self._keys = {key for key, _ in self._made}

    def finished(self, request: Request) -> Row | None:
        """Returns the request's row if its file on disk was made from this request with these settings."""
        key, wav = self._key(request), self._output_dir / f"{request.id}.wav"
        row = self._made.get((key, file_digest(wav))) if key in self._keys and wav.is_file() else None
        whole = row and all((self._output_dir / name / wav.name).is_file() for name in row["companions"])
        return row if whole else None

    def record(self, request: Request, row: Row) -> None:
        entry = [self._key(request), file_digest(self._output_dir / f"{request.id}.wav"), row]
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry))

    def _key(self, request: Request) -> str:
        parts = [_identity(getattr(request, field.name)) for field in fields(request)]
        return hashlib.sha256(repr([self._settings, parts]).encode()).hexdigest()


def _identity(value: object) -> object:
    if isinstance(value, Path) and value.is_file():
        return str(value.resolve()), value.stat().st_size, value.stat().st_mtime_ns
    return value
