"""The table of the clips, which is the recipe's --metadata. It is read anew each time, since the user may edit it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from tts_core.audio.reading import open_sound
from tts_core.base.encoding import read_joined_text
from tts_core.base.errors import UserError
from tts_core.base.tsv import without_guard, write_tsv
from tts_core.data.corpus.columns import MADE_BY, named_columns, named_row, plain_name
from tts_core.data.corpus.delimited import Record
from tts_core.data.corpus.ids import cut_ids
from tts_core.data.corpus.locate import AudioFinder
from tts_core.data.corpus.table import read_records
from tts_core.studio.config import MAX_TRANSCRIPT_CHARS
from tts_core.text.tokenizer import check_speakable

_COLUMNS = ("id", "audio", "start", "end", "text", MADE_BY, "keep", "draft", "note")
_MAX_CELL_CHARS = 4000  # `write_tsv` would shorten a much longer one


@dataclass(frozen=True)
class Clip:
    id: str
    audio: str
    """A path from the table's folder."""
    start_s: float = 0.0
    end_s: float | None = None
    text: str = ""
    """Without one, the recipe leaves the clip out."""
    is_machine_made: bool = False
    is_kept: bool = False
    """The user wants it trained on, whatever preparation thinks of it."""
    draft: str = ""
    """The words that it was meant to have, such as the sentence that was shown."""
    note: str = ""
    """Why it has no text."""
    others: Mapping[str, str] = field(default_factory=dict)
    """The cells of any columns that the user has added."""


@dataclass(frozen=True)
class Table:
    path: Path

    def read(self) -> list[Clip]:
        header, records = read_records(read_joined_text(self.path), self.path)
        if not header:
            raise UserError(f"{self.path} has lost its header: restore that line, which is {' '.join(_COLUMNS)}")
        clips = [self._clip(tuple(header.values), each) for each in records if each.values != header.values]
        ids = cut_ids([clip.id for clip in clips], [Path(clip.audio) for clip in clips])
        return [replace(clip, id=clip_id) for clip, clip_id in zip(clips, ids, strict=True)]

    def write(self, clips: list[Clip]) -> None:
        others = list(dict.fromkeys(name for clip in clips for name in clip.others))

        def cells(clip: Clip) -> list[object]:
            made_by, keep = "machine" if clip.is_machine_made else "user", "yes" if clip.is_kept else ""
            own = clip.id, clip.audio, clip.start_s, clip.end_s, clip.text, made_by, keep, clip.draft, clip.note
            return [*own, *(clip.others.get(name) for name in others)]

        # Excel takes a file for UTF-8 only by its byte order mark.
        write_tsv(self.path, [f"\ufeff{_COLUMNS[0]}", *_COLUMNS[1:], *others], map(cells, clips))

    def find(self, clip_id: str) -> Clip:
        if clip := next((clip for clip in self.read() if clip.id == clip_id), None):
            return clip
        raise UserError("that clip is no longer in the table")

    def put(self, clip: Clip) -> None:
        self.write([clip if each.id == clip.id else each for each in self.read()])

    def delete(self, clip_id: str) -> None:
        """The file stays, since other clips may lie in it, and a running job may be reading it."""
        self.write([clip for clip in self.read() if clip.id != clip_id])

    def spans(self, clips: Iterable[Clip]) -> list[tuple[Path, float] | None]:
        """Returns each clip's file and duration, or None if its audio cannot be read."""
        finder = AudioFinder([self.path.parent], self.path)

        def span(clip: Clip) -> tuple[Path, float] | None:
            if not isinstance(path := finder.find(clip.audio), Path):
                return None
            duration_s = (clip.end_s or _duration_s(path, path.stat().st_mtime_ns)) - clip.start_s
            return (path, duration_s) if duration_s > 0 else None

        return list(map(span, clips))

    def _clip(self, names: tuple[str, ...], record: Record) -> Clip:
        columns = named_columns(names)
        row = named_row(self.path, record.line, names, record.values, columns)
        # Writing the table back would lose a part of such a row.
        if row.fault or len(record.values) > len(names) or max(map(len, record.values)) > _MAX_CELL_CHARS:
            fault = row.fault.detail if row.fault else f"too many cells, or one over {_MAX_CELL_CHARS:,} characters"
            raise UserError(f"{self.path}, line {record.line}: {fault}")
        known = {index for role, index in columns.items() if role not in ("speaker", "language")}
        cells = {names[index]: without_guard(value) for index, value in enumerate(record.values) if index not in known}
        own = {plain_name(name): cells.pop(name) for name in list(cells) if _is_ours(name)}
        draft, note = own.get("draft", ""), own.get("note", "")
        span = row.audio, row.start_s, row.end_s
        return Clip(row.id or "", *span, row.text, row.is_machine_made, row.is_kept, draft, note, cells)


def one_line(text: str) -> str:
    return " ".join(re.sub("[\0-\x1f\x7f-\x9f\ufeff]", " ", text).split())


def checked_transcript(typed: str) -> str:
    if len(text := one_line(typed)) > MAX_TRANSCRIPT_CHARS:
        raise UserError(f"a clip's text may have {MAX_TRANSCRIPT_CHARS:,} characters, and this has {len(text):,}")
    check_speakable(text)
    return text


def _is_ours(name: str) -> bool:
    return plain_name(name) in ("madeby", "keep", "draft", "note")


@lru_cache(maxsize=10_000)
def _duration_s(path: Path, modified_ns: int) -> float:
    try:
        with open_sound(path) as sound:
            return sum(map(len, sound.blocks())) / sound.sample_rate
    except UserError:
        return 0.0
