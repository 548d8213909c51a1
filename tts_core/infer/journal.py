"""Which files of an output folder are ours, which outputs are finished, and under what settings they were made."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from tts_core.base.errors import UserError
from tts_core.base.files import file_digest, is_safe_name, remove_partials, write_text, writing
from tts_core.infer.request import Request

RESULTS = "results.jsonl"
Row = dict[str, Any]
"""A line of results.jsonl."""


class Journal:
    """A record of outputs. Each rank appends to its own file, so a killed job loses at most one batch.

    A line is `[id, files]` before those files are written. Once they all are, `[id, {file: digest}]` and
    `[key, digest, row]` follow.
    """

    def __init__(self, output_dir: Path, rank: int, settings: str, format: str = "wav") -> None:
        self._output_dir, self._settings, self._format = output_dir, settings, format
        self._path = output_dir / ".journal" / f"rank-{rank}.jsonl"
        self._made: dict[tuple[str, str], Row] = {}
        self._files: dict[str, set[str]] = defaultdict(set)
        self._digests: dict[str, set[str]] = defaultdict(set)
        results = output_dir / RESULTS
        for path in (results, *self._path.parent.glob("rank-*.jsonl")):
            for entry in _entries(path):
                match entry:
                    case [str(name), list(files)]:
                        self._note(name, files)
                    case [str(), dict(digests)]:
                        for file, digest in digests.items():
                            self._digests[file].add(str(digest))
                    case [str(key), str(digest), dict(row)]:
                        self._made[key, digest] = row
                        self._digests[_output_file(row)].add(digest)
                        self._note(row["id"], _audio_files(row))
                    case {"id": str(name), "status": "ok" | "truncated" | "failed"}:
                        self._note(name, _audio_files(entry))
        self._keys = {key for key, _ in self._made}
        if results.is_file() and results.stat().st_size and not (self._files or self._path.parent.is_dir()):
            raise _would_overwrite(results)

    def check_free(self, name: str, files: Sequence[str]) -> None:
        """Raises a UserError if one of the files exists, and is not of an earlier output with the id `name`."""
        earlier = self._files.get(name, set())
        for path in (self._output_dir / file for file in files if file not in earlier):
            is_ours = earlier and path.parent != self._output_dir  # results.jsonl does not list the arrays
            if not is_ours and path.is_file() and path.stat().st_size:
                raise _would_overwrite(path)

    def replace(self, name: str, files: Sequence[str]) -> None:
        """Deletes the earlier output with the id `name`, and notes the files that are about to be written for it."""
        self.check_free(name, files)
        earlier = self._files.get(name, set())
        for file in earlier:
            (self._output_dir / file).unlink(missing_ok=True)
        if not earlier.issuperset(files):
            self._append([name, files])
            self._note(name, files)

    def remove_partials(self) -> None:
        """Deletes what killed jobs left in the subfolders. No rank may be writing."""
        for folder in {file.rpartition("/")[0] for files in self._files.values() for file in files}:
            remove_partials(self._output_dir / folder)

    def remove_dropped(self, source: Path | None, names: Set[str], inputs: Set[Path]) -> None:
        """Deletes and forgets the outputs of ids that the list `source` no longer has. No rank may be writing.

        Those of other lists stay. A file that has been changed since it was made, or that is one of the `inputs`, stays
        too, and becomes the user's.
        """
        record = self._path.with_name("lists.jsonl")
        lists = {
            str(entry[0]): set(map(str, entry[1:])) for entry in _entries(record) if isinstance(entry, list) and entry
        }
        key = os.path.relpath(source.resolve(), self._output_dir.resolve()) if source else ""
        before = lists.get(key, set())
        lists[key] = set(names)
        journals = {path: list(_entries(path)) for path in self._path.parent.glob("rank-*.jsonl")}
        gone = {_id_of(entry) for entries in journals.values() for entry in entries}.difference(*lists.values())
        # With no id in common, it is another list under the old name. Even then, no copy of a recording may linger.
        edited = before if before & names else set()
        gone = {name for name in gone if name in edited or self._has_recording(name)}
        for file in {file for name in gone for file in self._files.get(name, ())}:
            path, digests = self._output_dir / file, self._digests.get(file)
            if path.is_file() and path.resolve() not in inputs and (not digests or file_digest(path) in digests):
                path.unlink()
        for path, entries in journals.items() if gone else ():
            write_text(path, "".join("\n" + json.dumps(entry) for entry in entries if _id_of(entry) not in gone))
        write_text(record, "\n".join(json.dumps([name, *sorted(ids)]) for name, ids in lists.items()))

    def _has_recording(self, name: str) -> bool:
        return any(f"{folder}/{name}.wav" in self._files.get(name, ()) for folder in ("recording", "original"))

    def _note(self, name: str, files: Sequence[str]) -> None:
        """Notes the files as ours, unless they cannot be: the folder may have come from anywhere."""
        paths = (Path(str(file)) for file in files)
        self._files[name].update(
            str(path) for path in paths if path.stem == name and all(map(is_safe_name, (*path.parent.parts, name)))
        )

    def finished(self, request: Request) -> Row | None:
        """Returns the request's row if its file on disk was made from this request with these settings."""
        key, path = self._key(request), self._output_dir / f"{request.id}.{self._format}"
        row = self._made.get((key, file_digest(path))) if key in self._keys and path.is_file() else None
        return row if row and all((self._output_dir / file).is_file() for file in _audio_files(row)) else None

    def record(self, request: Request, row: Row) -> None:
        paths = {file: self._output_dir / file for file in sorted(self._files[request.id])}
        digests = {file: file_digest(path) for file, path in paths.items() if path.is_file()}
        self._append([request.id, digests])
        self._append([self._key(request), digests[_output_file(row)], row])

    def _append(self, entry: list[Any]) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with writing(self._path), self._path.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps(entry))

    def _key(self, request: Request) -> str:
        parts = [_identity(getattr(request, field.name)) for field in fields(request)]
        return hashlib.sha256(repr([self._settings, parts]).encode()).hexdigest()


def _entries(path: Path) -> Iterator[Any]:
    for line in path.read_bytes().split(b"\n") if path.is_file() else ():
        with suppress(ValueError):  # a kill can leave half a line
            yield json.loads(line)


def _id_of(entry: Any) -> str:
    match entry:
        case [str(name), _] | [_, _, {"id": str(name)}]:
            return name
    return ""


def _output_file(row: Row) -> str:
    return f"{row['id']}.{row.get('format', 'wav')}"


def _audio_files(row: Row) -> list[str]:
    companions = (f"{name}/{row['id']}.wav" for name in row.get("companions") or ())
    return [] if row["status"] == "failed" else [_output_file(row), *companions]


def _would_overwrite(path: Path) -> UserError:
    return UserError(f"{path} was not made by tts-core, and would be overwritten: move it, or use another --output-dir")


def _identity(value: object) -> object:
    if isinstance(value, Path) and value.is_file():
        return str(value.resolve()), value.stat().st_size, value.stat().st_mtime_ns
    return value
