"""Merging a corpus with the user's corrections to its table of transcripts, a recording at a time."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tts_core.audio.reading import open_sound
from tts_core.base.encoding import read_joined_text
from tts_core.base.errors import UserError
from tts_core.base.files import file_digest
from tts_core.data.corpus.columns import named_columns, text_checksum
from tts_core.data.corpus.languages import with_language_codes
from tts_core.data.corpus.locate import AudioFinder
from tts_core.data.corpus.rows import MACHINE_MADE, Row
from tts_core.data.corpus.table import parse_table, read_records
from tts_core.segment.sources import Source
from tts_core.segment.table import COLUMNS, Ledger, earlier_losses, is_own_table, write_table

if TYPE_CHECKING:
    from lhotse.cut import Cut

Entry = Row | Source
_Item = TypeVar("_Item")


class Corrections:
    """A recording whose rows the user has changed or deleted is taken from the table. The others are cut as usual.

    With `keep_all`, so is every recording that the table has seen, unless it has changed since.
    """

    def __init__(
        self, table: Path, encoding: str, metadata: Path, entries: Sequence[Entry], finder: AudioFinder, keep_all: bool
    ) -> None:
        if table.exists() and not is_own_table(table):
            raise UserError(f"{table} would be overwritten: move it away, or choose another --output-dir")
        self._table, self._encoding, self._metadata, self._finder = table, encoding, metadata, finder
        self._root = (metadata if metadata.is_dir() else metadata.parent).resolve()
        self._ledger = Ledger.read(table) if table.exists() else Ledger()
        self._text = self._read()
        names = list(map(self._name, entries))
        self._entries = _grouped(names, entries)
        self._entries.pop("", None)
        rows = with_language_codes(parse_table(self._text, table))
        self._listed = _grouped(map(self._listed_name, rows), rows)
        self._origins = {name: _origin(self._root / name, own) for name, own in self._entries.items()}
        self._kept = [name for name in self._ledger.written | self._listed if self._is_kept(name, keep_all)]

        waiting = {name: self._rows_of(name) for name in self._kept}
        kept, self.entries = set(waiting), list[Entry]()
        for name, entry in zip(names, entries, strict=True):
            self.entries += waiting.pop(name, []) if name in kept else [entry]
        self.entries += [row for own in waiting.values() for row in own]

    def losses(self) -> list[dict[str, str]]:
        """Returns what was left out of the recordings that are not cut again."""
        names = {_row(entry).audio for name in self._kept for entry in self._entries.get(name, [])}
        return [row for row in earlier_losses(self._table, self._table.parent) if row.get("audio") in names]

    def update_table(self, cuts: Iterable["Cut"], encoding: str) -> bool:
        """Makes the table list every cut. Returns whether it has gained machine-made transcripts."""
        if self._read() != self._text:
            raise UserError(f"{self._table} was edited while this command ran: run it again")
        rows = [_row_of_cut(cut, self._table) for cut in cuts]
        fresh = _grouped((os.path.relpath(row.audio, self._root) for row in rows), rows)
        kept, old = set(self._kept), self._ledger
        fresh = {name: own for name, own in fresh.items() if name in self._entries and name not in kept}
        same = {name for name, own in fresh.items() if _digest(own) == _digest(self._listed.get(name, []))}
        added = [row for name, own in fresh.items() if name not in same for row in own]

        is_folder = self._metadata.is_dir()
        ledger = Ledger(
            str(self._root),
            [str(self._root), os.path.relpath(self._root, self._table.parent.resolve())] if is_folder else [],
            encoding,
            {name: old.written.get(name, []) for name in self._kept} | {n: [_digest(own)] for n, own in fresh.items()},
            {name: self._origins.get(name) or old.origins.get(name, "") for name in (*self._kept, *fresh)},
        )
        staying = kept | same
        if added or self._listed.keys() - staying or old.root != ledger.root:
            # Whichever table a kill leaves, its rows must not pass for corrections.
            before = {name: [_digest(self._listed.get(name, []))] for name in (self._listed | fresh).keys() - kept}
            either = {name: digests + ledger.written.get(name, []) for name, digests in before.items()}
            pending = replace(
                ledger, root=old.root or ledger.root, written=ledger.written | either, origins=old.origins
            )
            pending.write(self._table)
            self._rewrite(staying, added)
        ledger.write(self._table)
        return any(row.is_machine_made for row in added)

    def _read(self) -> str:
        return read_joined_text(self._table, self._encoding) if self._table.exists() else ""

    def _name(self, entry: Entry) -> str:
        """Returns the recording's path from the corpus's folder, or nothing if there is none."""
        path = entry.path if isinstance(entry, Source) else self._finder.find(entry.audio)
        return os.path.relpath(path, self._root) if isinstance(path, Path) else ""

    def _listed_name(self, row: Row) -> str:
        """The table's paths are those of the last run, and the corpus may have been moved or copied since."""
        name = os.path.relpath(row.audio or ".", self._ledger.root or self._root)
        if name in self._entries:
            return name
        found = self._name(row)
        return found if found in self._entries or name not in self._ledger.written else name

    def _is_kept(self, name: str, keep_all: bool) -> bool:
        rows, origin = self._listed.get(name, []), self._ledger.origins.get(name)
        is_corrected = _digest(rows) not in self._ledger.written.get(name, [])
        if name not in self._entries:
            if is_corrected and rows and origin and Path(rows[0].audio).is_file():
                cure = "delete its rows, or move the table away"
                raise UserError(
                    f"{self._table} has corrections of {rows[0].audio}, which {self._metadata} lacks: {cure}"
                )
            return is_corrected
        has_changed = bool(origin) and origin != self._origins[name]
        if has_changed and is_corrected and rows:
            raise UserError(
                f"the length or the text of {self._root / name} has changed since you corrected its rows in "
                f"{self._table}: undo that, or delete those rows to have it cut again"
            )
        return not has_changed and (is_corrected or (keep_all and bool(rows)))

    def _rows_of(self, name: str) -> list[Row]:
        rows = self._listed.get(name, [])
        return [replace(row, audio=self._path(name)) for row in rows] if name in self._entries else rows

    def _path(self, name: str) -> str:
        return os.path.normpath(self._root / name)

    def _rewrite(self, staying: set[str], added: list[Row]) -> None:
        header, records = read_records(self._text, self._table)
        if records and not header:
            raise UserError(f"{self._table} has lost its header: restore that line, which is {' '.join(COLUMNS)}")
        columns = header.values if header else COLUMNS
        audio = named_columns(tuple(columns))["audio"]
        names = {row.line: name for name in staying for row in self._listed.get(name, [])}
        typed = [(names[record.line], record.values) for record in records if record.line in names]
        for name, values in typed:
            if name in self._entries:
                values[audio] = self._path(name)
        write_table(self._table, columns, [values for _, values in typed], added)


def _grouped(names: Iterable[str], items: Iterable[_Item]) -> dict[str, list[_Item]]:
    groups = defaultdict(list)
    for name, item in zip(names, items, strict=True):
        groups[name].append(item)
    return dict(groups)


def _row(entry: Entry) -> Row:
    return entry.row if isinstance(entry, Source) else entry


def _row_of_cut(cut: "Cut", table: Path) -> Row:
    said, (start_s, end_s) = cut.supervisions[0], (round(time_s, 6) for time_s in (cut.start, cut.end))
    path, text = cut.recording.sources[0].source, " ".join(said.text.split())
    row = Row(table, 0, path, text, said.speaker, cut.id, start_s, end_s, language=said.language)
    return replace(row, is_machine_made=bool((said.custom or {}).get(MACHINE_MADE)))


def _digest(rows: Iterable[Row]) -> str:
    facts = [(r.start_s, r.end_s, text_checksum(r.text), r.speaker, r.id, r.language, r.is_machine_made) for r in rows]
    return _hash(sorted(map(repr, facts)))


def _origin(path: Path, entries: Sequence[Entry]) -> str:
    """Corrections outlast denoising, but not what moves the words, or gives the recording a text of its own."""
    duration_s = 0.0
    with suppress(UserError), open_sound(path) as sound:
        duration_s = sound.stated_s or 0.0
    subtitles = [file_digest(each.subtitles) for each in entries if isinstance(each, Source) and each.subtitles]
    return _hash([round(duration_s, 1), subtitles, [_row(entry).text.split() for entry in entries]])


def _hash(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]
