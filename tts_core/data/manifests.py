"""Lhotse cutsets on disk."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_path

if TYPE_CHECKING:
    from lhotse.cut import Cut

SPLITS = ("train", "valid", "test")
_DURATION = re.compile(
    rb'{"id": ?"[^"\\]*", ?"start": ?[\d.]+, ?"duration": ?(\d+(?:\.\d+)?),'
)  # as Lhotse orders them


def manifest_path(folder: Path, split: str, prefix: str = "") -> Path:
    """Returns the path of a split's manifest, following icefall's naming."""
    return folder / f"{prefix}{'_' if prefix else ''}cuts_{split}.jsonl.gz"


def write_cuts(path: Path, cuts: Iterable["Cut"]) -> None:
    """Writes a gzipped manifest. The same cuts give the same bytes, so later stages can tell if their input changed."""
    with (
        atomic_path(path) as partial,
        partial.open("wb") as file,
        gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0, compresslevel=6) as packed,
    ):
        for cut in cuts:
            packed.write(json.dumps(cut.to_dict(), ensure_ascii=False).encode() + b"\n")


@dataclass(frozen=True)
class Manifest:
    """A lazy view of a manifest file. Each iteration reads the file again, one cut at a time."""

    path: Path

    def __iter__(self) -> Iterator["Cut"]:
        return (self._parse(number, line) for number, line in self._lines())

    def count(self) -> int:
        return sum(1 for _ in self._lines())

    def where(self, wanted: Callable[[int], bool]) -> Iterator[tuple[int, "Cut"]]:
        """Yields (index, cut) for each index that `wanted` accepts. The other lines are not parsed."""
        return ((index, self._parse(*line)) for index, line in enumerate(self._lines()) if wanted(index))

    def durations(self) -> Iterator[float]:
        """Yields each cut's duration without parsing the whole cut, which is ten times as fast."""
        for number, line in self._lines():
            yield float(match[1]) if (match := _DURATION.match(line)) else self._parse(number, line).duration

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        number = 0
        try:
            with io.BufferedReader(gzip.open(self.path)) if self.path.suffix == ".gz" else self.path.open("rb") as file:
                for number, line in enumerate(file, start=1):
                    if line.strip():
                        yield number, line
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


def any_transcript(cut: "Cut") -> str:
    """Returns the cut's transcript, or "" if it has none. Vocoders and token-based models do not need one."""
    return str(cut.supervisions[0].text or "") if cut.supervisions else ""


def with_custom(cut: "Cut", fields: dict[str, Any]) -> "Cut":
    """Returns a copy of the cut with these custom fields added."""
    return replace(cut, custom={**(cut.custom or {}), **fields})
