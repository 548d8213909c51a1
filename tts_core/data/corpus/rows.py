"""The row type that every metadata format is read into, and the known column names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

# The extensions to try, in order of preference, for an id that has none. The last few are unsupported, and are listed
# so that the error can name the format.
AUDIO_SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".opus", ".oga", ".aiff", ".aif", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".nist", ".sph", ".m4a", ".aac", ".wma", ".webm"),
)

# The usual names of each column, best first, without case, spaces or punctuation.
_NAMES = {
    "audio": "audiofilepath audiopath audiofile audiofilename wavpath wavfile wavfilename filepath filename path "
    "audio wav file audioname wavname clip recording",
    "id": "id uttid utteranceid utt cutid fileid audioid clipid key name",
    "text": "text transcript transcription sentence transcripts rawtext originaltext textoriginal txt utterance "
    "normalizedtext normalisedtext textnormalized normalizedtranscription caption content prompt",
    "speaker": "speaker speakerid speakername spk spkid clientid voice narrator",
}


@dataclass(frozen=True)
class Fault:
    """Why a row is rejected: a `cause` that many rows may share, and this row's `detail`."""

    cause: str
    detail: str = ""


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

    def rejected(self, cause: str, detail: str = "") -> "Row":
        """Returns this row marked as rejected. A row that already has a fault keeps that one."""
        return self if self.fault else replace(self, fault=Fault(cause, detail))


def has_audio_suffix(name: str) -> bool:
    return name.lower().endswith(AUDIO_SUFFIXES)


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """Returns the non-blank lines, numbered as in an editor. `splitlines` would also break at U+2028."""
    stripped = (line.strip() for line in text.split("\n"))
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def named_columns(names: Sequence[str]) -> dict[str, int]:
    """Returns the indices of "audio", "text", "id" and "speaker" in `names`. An id alone stands for the audio."""
    plain = [plain_name(name) for name in names]
    columns = {}
    for role, usual in _NAMES.items():
        if best := next((name for name in usual.split() if name in plain), None):
            columns[role] = plain.index(best)
    if "id" in columns and "audio" not in columns:
        columns["audio"] = columns.pop("id")
    elif "id" in columns and plain[columns["id"]] == "name":  # beside an audio column, "name" may well be the speaker's
        del columns["id"]
    return columns


def row_from_values(source: Path, line: int, values: Sequence[str], columns: dict[str, int]) -> Row:
    found = {role: values[index].strip() for role, index in columns.items() if index < len(values)}
    return Row(
        source,
        line,
        found.get("audio", ""),
        found.get("text", ""),
        found.get("speaker") or None,
        found.get("id") or None,
    )
