from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError


@dataclass(frozen=True)
class Flags:
    """Say whether scored runs differ by more than chance, and write a page that plays them side by side."""

    folders: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="DIR DIR...")]
    """Folders that tts-core score has scored. Each is compared with the first, the baseline."""
    output: Path = Path("compare.html")
    """The page to write. It links to the audio in the folders."""

    def __post_init__(self) -> None:
        if len(self.folders) < 2:
            raise UserError("name at least two folders to compare")
        if self.output.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--output must name an .html file, not {self.output}")


def run(flags: Flags) -> None:
    from tts_core.evaluate.comparison import CAUTION, check_replaceable, contrast, write_comparison
    from tts_core.evaluate.measures import aligned
    from tts_core.evaluate.runs import read_run

    check_replaceable(flags.output)
    baseline, *others = map(read_run, flags.folders)
    contrasts = [contrast(baseline, other) for other in others]
    for each in contrasts:
        heading = f"{each.run.name} against the baseline, {baseline.name}"
        print(heading, aligned(each.table()), *each.notes, each.conclusion, "", sep="\n")
    print(CAUTION)
    write_comparison(flags.output, contrasts)
    print(f"page: {flags.output}")
