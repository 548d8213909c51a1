"""Reading users' files, and writing ours atomically, so that a killed job leaves no half-written file."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError

MAX_ID_BYTES = 200  # file systems allow 255 for a name, and we add suffixes


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, and moves that file to `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_partials(folder: Path) -> None:
    """Deletes the temporary files that `atomic_path` left in killed jobs. Nothing else may be writing to `folder`."""
    for path in folder.glob(f".partial-{'[0-9a-f]' * 8}-*"):
        path.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which replaces `folder` and all that is in it if the block succeeds."""
    folder = folder.resolve()
    partial, old = (folder.with_name(f".{state}-{folder.name}") for state in ("partial", "old"))
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        shutil.rmtree(old, ignore_errors=True)
        if folder.exists():
            folder.rename(old)
        partial.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def read_text(path: Path, encoding: str = "utf-8-sig", cure: str = "save it as UTF-8") -> str:
    """Returns a text file's content without its byte order mark, and with every line ending as a newline."""
    try:
        return path.read_text(encoding=encoding)
    except UnicodeError as error:
        raise UserError(f"{path} is not {encoding.removesuffix('-sig').upper()} text: {cure}") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def to_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_home() -> Path:
    """Returns the user's cache folder, following the XDG convention."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def is_safe_name(name: str) -> bool:
    """Returns whether `name` is valid as the name of a non-hidden file on Linux, macOS and Windows."""
    return (
        name.isprintable()
        and 0 < len(name.encode()) <= MAX_ID_BYTES
        and name == name.strip()
        and not name.startswith(".")
        and not set(name) & set('/\\:*?"<>|')
    )
