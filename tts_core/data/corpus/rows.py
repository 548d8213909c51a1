"""The row type that every metadata format is read into."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".avi", ".wmv", ".flv", ".3gp", ".ogv", ".mpg", ".mpeg", ".ts", ".mts", ".m2ts"),
)
# The extensions to try, in order of preference, for an id that has none. SPHERE is unsupported, and is listed so that
# the error can name the format.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".oga", ".aiff", ".aif", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".nist", ".sph", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".mka", ".webm"),
    *VIDEO_SUFFIXES,
)
MACHINE_MADE = "machine_made"
"""The custom field that marks a supervision whose text a recogniser wrote."""
KEPT = "kept"
"""The custom field that marks a supervision that the user wants to train on, whatever is found wrong with it."""


class Excerpt(NamedTuple):
    path: Path
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Fault:
    """Why a row is rejected: a `cause` that many rows may share, and this row's `detail`."""

    cause: str
    detail: str = ""
    excerpt: Excerpt | None = None  # where the fault can be heard


@dataclass(frozen=True)
class Row:
    source: Path
    line: int
    audio: str = ""  # a path or an id, as typed
    text: str = ""
    speaker: str | None = None
    id: str | None = None  # only where it is given apart from the audio
    start_s: float = 0.0
    end_s: float | None = None
    fault: Fault | None = None
    is_machine_made: bool = False
    language: str | None = None
    is_kept: bool = False

    def rejected(self, cause: str, detail: str = "") -> "Row":
        """Returns this row marked as rejected. A row that already has a fault keeps that one."""
        return self if self.fault else replace(self, fault=Fault(cause, detail))


def has_audio_suffix(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Returns the non-blank lines, numbered as in an editor. `splitlines` would also break at U+2028."""
    stripped = (line.strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(stripped, 1) if line]
