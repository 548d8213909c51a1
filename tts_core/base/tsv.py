"""Tables that the user will open in a spreadsheet: one line a row, whatever the fields hold, and no formulas."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path

_MAX_FIELD_CHARS = 4096
_FORMULA = r"'*\s*[=+\-@]"  # a leading apostrophe makes a spreadsheet show it as text


def write_tsv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(header)
        writer.writerows([_field(each) if isinstance(each, str | Path) else each for each in row] for row in rows)


def read_tsv(path: Path) -> Iterator[dict[str, str]]:
    """Yields the rows of a file from `write_tsv`, by the header's names."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for row in csv.DictReader(file, delimiter="\t", restval=""):
                yield {name: without_guard(value) for name, value in row.items() if name}
        except (UnicodeError, csv.Error) as error:
            raise UserError(f"{path} has been changed ({error}): delete it, and run ./prepare.sh again") from error


def without_guard(field: str) -> str:
    """Removes the apostrophe that `write_tsv` puts before what a spreadsheet would take for a formula."""
    return re.sub(f"^'(?={_FORMULA})", "", field)


def _field(value: str | Path) -> str:
    # Controls, line separators and surrogates are spelled out. Joiners and unusual spaces are part of the text.
    text = re.sub("[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", lambda char: ascii(char[0])[1:-1], str(value))
    return ("'" if re.match(_FORMULA, text) else "") + text[:_MAX_FIELD_CHARS]
