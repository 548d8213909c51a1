"""A digest of the code that makes a result, so that the result is made again when that code changes."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
_IMPORT = re.compile(r"^[ \t]*(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))", re.MULTILINE)
_NO_EFFECT = "runtime"  # devices, ranks and progress bars


def code_digest(files: Iterable[Path]) -> str:
    """Returns a hash of these source files, and of all that they import from tts_core or from their own folders."""
    contents: dict[Path, bytes] = {}
    unread = list(files)
    while unread:
        if (path := unread.pop().resolve()) not in contents and path.parent != PACKAGE / _NO_EFFECT:
            contents[path] = path.read_bytes()
            if path.suffix == ".py":
                unread += [*_imported(contents[path].decode(errors="replace"), path), *path.parent.glob("templates/*")]
    return hashlib.sha256(b"".join(sorted(hashlib.sha256(each).digest() for each in contents.values()))).hexdigest()


def _imported(source: str, path: Path) -> Iterator[Path]:
    """Reads the imports with a pattern, since parsing a hundred modules would take longer than many a step."""
    for package, names, plain in _IMPORT.findall(source):
        for name in (plain or package, *(f"{package}.{each}" for each in re.findall(r"\w+", names))):
            first, *rest = name.split(".")
            if first == "tts_core":
                stem = PACKAGE.joinpath(*rest)
            elif first and not path.is_relative_to(PACKAGE):
                stem = path.parent.joinpath(first, *rest)
            else:
                break
            yield from filter(Path.is_file, (stem.with_suffix(".py"), stem / "__init__.py"))
