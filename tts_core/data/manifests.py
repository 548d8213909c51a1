"""Lhotse cutsets on disk."""

import gzip
import io
import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_path
from tts_core.base.seeds import derive_seed

if TYPE_CHECKING:
    from lhotse.cut import Cut

SPLITS = ("train", "valid", "test")
SOURCES = "recordings"
"""The key of `Manifest.sources_digest` in a run's signature."""


class Summary(NamedTuple):
    id: str
    duration: float
    text: str
    """The transcript, or "" if there is none."""
    language: str | None = None
    speaker: str | None = None
    audio: str | None = None
    """The recording's checksum and the cut's start in it, if the corpus was imported with checksums."""

    @classmethod
    def of(cls, cut: "Cut") -> "Summary":
        audio = _audio_key(getattr(cut, "custom", None), cut.start)
        return cls(str(cut.id), float(cut.duration), any_transcript(cut), language_of(cut), speaker_of(cut), audio)

    def digest(self) -> int:
        """Returns a hash of all that the user brought: it stays the same when files move, or steps are redone."""
        labels = (self.text, self.language or "", self.speaker or "")
        return derive_seed(self.id, f"{self.duration:.2f}", self.audio or "", *labels)


def _audio_key(custom: dict[str, Any] | None, start_s: float) -> str | None:
    return f"{checksum} {start_s:.3f}" if (checksum := (custom or {}).get("audio_crc32")) else None


def manifest_path(folder: Path, split: str, prefix: str = "") -> Path:
    """Returns the path of a split's manifest, following icefall's naming."""
    return folder / f"{prefix}{'_' if prefix else ''}cuts_{split}.jsonl.gz"


def write_cuts(path: Path, cuts: Iterable["Cut"]) -> None:
    """Writes a gzipped manifest. The same cuts give the same bytes, so later stages can tell if their input changed."""
    write_lines(path, map(cut_line, cuts))


def cut_line(cut: "Cut") -> bytes:
    return json.dumps(cut.to_dict(), ensure_ascii=False).encode() + b"\n"


def write_lines(path: Path, lines: Iterable[bytes]) -> None:
    """Writes a gzipped manifest of cuts that are already JSON, each with its newline."""
    with (
        atomic_path(path) as partial,
        partial.open("wb") as file,
        gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0, compresslevel=6) as packed,
    ):
        packed.writelines(lines)


@dataclass(frozen=True)
class Manifest:
    """A lazy view of a manifest file. Each iteration reads the file again, one cut at a time."""

    path: Path
    left_out: frozenset[int] = frozenset()
    """The indices of cuts in the file that this view does not have."""
    descriptor: int | None = None

    @contextmanager
    def held(self) -> Iterator["Manifest"]:
        """Yields a view of the file as it is now, which stays the same if another job replaces the file."""
        with self.path.open("rb") as file:
            yield replace(self, descriptor=file.fileno())

    def open(self) -> BinaryIO:
        return self.path.open("rb") if self.descriptor is None else io.BufferedReader(_OwnPosition(self.descriptor))

    def __iter__(self) -> Iterator["Cut"]:
        return (self._parse(number, line) for number, line in self._lines())

    def count(self) -> int:
        return sum(1 for _ in self._lines())

    def lines(self) -> Iterator[bytes]:
        return (line for _, line in self._lines())

    def where(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, "Cut"]]:
        """Yields (index, cut) for each index that `wanted` accepts. The other lines are not parsed."""
        return ((index, self._parse(*line)) for index, line in enumerate(self._lines()) if wanted(index))

    def durations(self) -> Iterator[float]:
        return (summary.duration for summary, _ in self.summaries())

    def summaries(self) -> Iterator[tuple[Summary, bytes]]:
        """Yields each cut's summary and its line, several times as fast as the cuts themselves."""
        for number, line in self._lines():
            try:
                row = json.loads(line)
                [first, *_] = row["supervisions"] or [{}]
                text, language = str(first.get("text") or ""), str(first.get("language") or "") or None
                speaker = None if first.get("speaker") is None else str(first["speaker"])
                audio = _audio_key(row.get("custom"), row.get("start", 0))
                summary = Summary(str(row["id"]), float(row["duration"]), text, language, speaker, audio)
            except (ValueError, KeyError, TypeError, AttributeError):  # such as a mixed cut, which has no such keys
                summary = Summary.of(self._parse(number, line))
            yield summary, line

    def sources_digest(self) -> str:
        return f"{sum(summary.digest() for summary, _ in self.summaries()):x}"

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        number = index = 0
        try:
            with self.open() as raw:
                file = io.BufferedReader(gzip.GzipFile(fileobj=raw)) if self.path.suffix == ".gz" else raw
                for number, line in enumerate(file, start=1):
                    if line.strip():
                        if index not in self.left_out:
                            yield number, line
                        index += 1
        except (OSError, EOFError, zlib.error) as error:
            raise self._parse_error(number + 1, error) from error

    def entries(self) -> Iterator[dict[str, Any]]:
        """Yields each cut as its JSON object, which needs no torch. Each has at least an id and a duration."""
        for number, line in self._lines():
            try:
                entry = json.loads(line)
                yield entry if "duration" in entry else entry | {"duration": self._parse(number, line).duration}
            except (ValueError, TypeError) as error:
                raise self._parse_error(number, error) from error

    def _parse(self, number: int, line: bytes) -> "Cut":
        from lhotse.cut.set import deserialize_cut  # which imports torch

        try:
            return deserialize_cut(json.loads(line))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._parse_error(number, error) from error

    def _parse_error(self, number: int, error: Exception) -> UserError:
        return UserError(f"{self.path}, line {number}: not a Lhotse cutset ({first_line(error)})")


class _OwnPosition(io.RawIOBase):
    """A reader of an open file that does not move its position, so that several can read it at once."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._position = descriptor, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = os.pread(self._descriptor, len(buffer), self._position)
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)


def read_cuts(path: Path) -> Manifest:
    if not path.is_file():
        raise UserError(f"{path} does not exist: run ./prepare.sh, or check the path")
    return Manifest(path)


def transcript(cut: "Cut") -> str:
    if not cut.supervisions or not cut.supervisions[0].text:
        raise UserError(f"cut {cut.id} has no transcript")
    return cut.supervisions[0].text


def speaker_of(cut: "Cut") -> str | None:
    speaker = cut.supervisions[0].speaker if cut.supervisions else None
    return None if speaker is None else str(speaker)


def language_of(cut: "Cut") -> str | None:
    """Returns the cut's language as it is stored. Lhotse's own recipes store names, such as "English"."""
    return (str(cut.supervisions[0].language or "") or None) if cut.supervisions else None


def any_transcript(cut: "Cut") -> str:
    """Returns the cut's transcript, or "" if it has none. Vocoders and token-based models do not need one."""
    return str(cut.supervisions[0].text or "") if cut.supervisions else ""


def with_custom(cut: "Cut", fields: dict[str, Any]) -> "Cut":
    """Returns a copy of the cut with these custom fields added."""
    return replace(cut, custom={**(cut.custom or {}), **fields})
