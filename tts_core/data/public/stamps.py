"""Noticing that a corpus's files have changed, without reading gigabytes of them on every run."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def stamp(paths: Iterable[Path]) -> str:
    """Returns a hash of the name, the size and the time of change of each of these files, and of those below them."""
    digest = hashlib.sha256()
    for file in (file for path in paths for file in _files(path)):
        with suppress(FileNotFoundError):
            status = file.stat()
            digest.update(os.fsencode(f"{file}\0{status.st_size} {status.st_mtime_ns}\0"))
    return digest.hexdigest()


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for parent, folders, names in os.walk(path, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
