"""Reading users' files, and writing ours atomically, so that a killed job leaves no half-written file."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError, first_line

MAX_ID_BYTES = 200  # file systems allow 255 for a name, and we add suffixes
_PARTIAL = f".partial-{'[0-9a-f]' * 8}-"
_MAX_SEARCHED = 500  # entries of a folder, at each write. Code that fills a larger folder calls `remove_partials`


class WriteError(UserError, OSError):
    """A failed write, with the name of its file."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names `path` in an error of the block that names no file, as that of a full disk does not."""
    try:
        yield
    except OSError as error:
        if error.filename or isinstance(error, WriteError):
            raise
        cause = error.strerror or first_line(error)
        named = WriteError(f"cannot write {path} ({cause}): make room on its disk, and run the same command again")
        named.errno = error.errno
        raise named from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yields a temporary path with the same suffix, and moves that file to `path` if the block succeeds.

    What killed jobs had written of the same file is then deleted.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        with writing(path):
            yield partial
            _commit(partial, path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError), os.scandir(path.parent) as entries:
        for entry in islice(entries, _MAX_SEARCHED):
            if entry.name.endswith(path.name) and fnmatchcase(entry.name.removesuffix(path.name), _PARTIAL):
                Path(entry).unlink()


def _commit(partial: Path, path: Path) -> None:
    try:
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except FileNotFoundError:
        if not path.exists():  # otherwise another job has just written the same file, and deleted ours
            raise


def remove_partials(folder: Path) -> None:
    """Deletes the temporary files that `atomic_path` left in killed jobs. Nothing else may be writing to `folder`."""
    for path in folder.glob(f"{_PARTIAL}*"):
        path.unlink(missing_ok=True)


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Yields an empty folder, which replaces `folder` and all that is in it if the block succeeds."""
    restore_folder(folder)
    folder, partial, old = _swapped_folders(folder)
    for leftover in (old, partial):
        shutil.rmtree(leftover, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        with writing(folder):
            yield partial
        if folder.exists():
            folder.rename(old)
        partial.rename(folder)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        restore_folder(folder)
        shutil.rmtree(partial, ignore_errors=True)


def restore_folder(folder: Path) -> None:
    """Puts `folder` back if `atomic_folder` was stopped after moving it away, and before moving the new one in."""
    folder, partial, old = _swapped_folders(folder)
    if not old.is_dir():
        return
    if not (folder.exists() and any(folder.iterdir())):
        old.rename(folder)
    elif partial.exists():
        raise UserError(f"a killed job left the earlier {folder} in {old}: take what you need from it, and delete it")


def _swapped_folders(folder: Path) -> tuple[Path, Path, Path]:
    folder = folder.resolve()
    return folder, folder.with_name(f".partial-{folder.name}"), folder.with_name(f".old-{folder.name}")


def check_not_overwritten(source: Path, outputs: Iterable[Path]) -> None:
    if source.resolve() in map(Path.resolve, outputs):
        raise UserError(f"the output would overwrite {source}: use another --output-dir")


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
