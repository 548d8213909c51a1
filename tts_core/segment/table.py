"""The table in which a user corrects machine-made transcripts."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.base.files import file_digest, read_text, write_text
from tts_core.base.tsv import read_tsv, write_tsv
from tts_core.data.corpus.columns import CHECKSUM, MADE_BY, text_checksum
from tts_core.data.corpus.rows import MACHINE_MADE

if TYPE_CHECKING:
    from lhotse.cut import Cut


def check_uncorrected(table: Path) -> None:
    """Raises a UserError if `table` exists, and is not as `write_table` left it."""
    if table.exists() and not (_stamp(table).exists() and read_text(_stamp(table)) == file_digest(table)):
        raise UserError(
            f"{table} has been edited, and would be overwritten. To use your corrections, name that table instead of "
            "the recordings. To start again, move it away"
        )


def is_own_table(path: Path) -> bool:
    """Returns whether `write_table` wrote this file, or the one that a spreadsheet saved under another extension."""
    return _stamp(path.parent / f"{path.stem}.tsv").exists()


def earlier_losses(metadata: Path, rejected: Path) -> list[dict[str, str]]:
    """Returns what segmenting left out, if its table is imported into the same folder. That is still left out."""
    if not (is_own_table(metadata) and rejected.exists() and metadata.parent.samefile(rejected.parent)):
        return []
    tables = metadata.name, f"{metadata.stem}.tsv"
    return [row for row in read_tsv(rejected) if Path(row.get("file", "")).name not in tables]


def write_table(table: Path, cuts: Iterable["Cut"]) -> None:
    """Lists every cut, so that importing the table gives the whole corpus again."""

    def row(cut: "Cut") -> list[object]:
        said, times = cut.supervisions[0], (round(time_s, 6) for time_s in (cut.start, cut.end))
        made_by = "machine" if (said.custom or {}).get(MACHINE_MADE) else "user"
        path, text = cut.recording.sources[0].source, " ".join(said.text.split())
        return [path, *times, text, made_by, said.speaker or "", cut.id, text_checksum(text), said.language or ""]

    check_uncorrected(table)  # again, since recognition may have taken hours
    # Excel takes a file for UTF-8 only by its byte order mark.
    names = ["\ufeffaudio", "start", "end", "text", MADE_BY, "speaker", "id", CHECKSUM, "language"]
    write_tsv(table, names, map(row, cuts))
    write_text(_stamp(table), file_digest(table))


def _stamp(table: Path) -> Path:
    return table.with_name(f".{table.name}.sha256")
