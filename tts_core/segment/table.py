"""The table in which a user corrects machine-made transcripts, and the record of what was written there."""

import json
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, to_json, write_text
from tts_core.base.tsv import read_tsv, without_guard, write_tsv
from tts_core.data.corpus.columns import CHECKSUM, MADE_BY, named_columns, plain_name, text_checksum
from tts_core.data.corpus.rows import Row

TABLE = "transcripts.tsv"
COLUMNS = ("audio", "start", "end", "text", MADE_BY, "speaker", "id", CHECKSUM, "language")


@dataclass(frozen=True)
class Ledger:
    """Lies hidden beside the table. It names recordings from the corpus's folder, so that both may be moved."""

    root: str = ""
    """That folder, as the table's paths begin."""
    folders: Sequence[str] = ()
    """Where to look for it, if the corpus is the folder itself, and not a file in it."""
    encoding: str = "utf-8-sig"
    written: dict[str, list[str]] = field(default_factory=dict)
    """For each recording, the digests that its rows may have if the user has left them alone."""
    origins: dict[str, str] = field(default_factory=dict)
    """For each recording, a digest of its length and of the user's own text, when its rows were written."""

    @classmethod
    def read(cls, table: Path) -> "Ledger":
        """Without a record, every row counts as corrected."""
        with suppress(UserError, ValueError, TypeError):
            return cls(**json.loads(read_text(_ledger_path(table))))
        return cls()

    def write(self, table: Path) -> None:
        write_text(_ledger_path(table), to_json(asdict(self)))

    def folder(self, table: Path) -> Path | None:
        places = (Path(os.path.normpath(table.parent.resolve() / name)) for name in self.folders)
        return next(filter(Path.is_dir, places), None)


def is_own_table(path: Path) -> bool:
    """Returns whether we wrote this file, or the one that a spreadsheet saved under another extension."""
    return _ledger_path(path.parent / f"{path.stem}.tsv").exists()


def earlier_losses(table: Path, output_dir: Path) -> list[dict[str, str]]:
    """Returns what segmenting left out, if its table is imported into the same folder. That is still left out."""
    rejected = output_dir / "rejected.tsv"
    if not (is_own_table(table) and rejected.exists() and table.parent.samefile(output_dir)):
        return []
    names = table.name, f"{table.stem}.tsv"
    return [row for row in read_tsv(rejected) if Path(row.get("file", "")).name not in names]


def write_table(table: Path, header: Sequence[str], typed: Iterable[Sequence[str]], rows: Iterable[Row]) -> None:
    """Writes the `typed` rows as the user left them, and then the new `rows`, in the user's order of columns."""
    roles = {index: role for role, index in named_columns(tuple(header)).items()}
    names = [roles.get(index, plain_name(name)) for index, name in enumerate(header)]

    def cells(row: Row) -> list[object]:
        made_by = "machine" if row.is_machine_made else "user"
        values = row.audio, row.start_s, row.end_s, row.text, made_by, row.speaker, row.id, text_checksum(row.text)
        by_name = dict(zip(map(plain_name, COLUMNS), (*values, row.language), strict=True))
        return [by_name.get(name) for name in names]

    kept = ([" ".join(without_guard(value).split("\n")) for value in values] for values in typed)
    # Excel takes a file for UTF-8 only by its byte order mark.
    write_tsv(table, [f"\ufeff{header[0]}", *header[1:]], [*kept, *map(cells, rows)])


def _ledger_path(table: Path) -> Path:
    return table.with_name(f".{table.name}.sha256")
