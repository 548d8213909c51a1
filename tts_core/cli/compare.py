from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least


@dataclass(frozen=True)
class Flags:
    """Say whether runs differ by more than chance: by their scores, or by the choices of listeners in a blind test."""

    folders: Annotated[tyro.conf.Positional[tuple[Path, ...]], tyro.conf.arg(metavar="DIR DIR...")] = ()
    """Folders that tts-core score has scored. Each is compared with the first, the baseline."""
    output: Path | None = None
    """The page to write. By default compare.html, which links to the audio in the folders, or else blind.html."""
    blind: bool = False
    """Write a blind listening test instead: one page that holds its audio. The folders need not be scored."""
    num_pairs: int = 30
    """The most pairs that the blind test has for each folder after the first."""
    answers: tuple[Path, ...] = ()
    """Instead of folders, the files that listeners saved from one blind test. They are merged, to say who won."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_pairs")
        if self.answers and (self.folders or self.blind or self.output):
            raise UserError("--answers takes only the listeners' files, and no folders, --blind or --output")
        if not self.answers and len(self.folders) < 2:
            raise UserError("name at least two folders to compare")
        if self.output and self.output.suffix.lower() not in (".html", ".htm"):
            raise UserError(f"--output must name an .html file, not {self.output}")


def run(flags: Flags) -> None:
    if flags.answers:
        _merge_answers(flags.answers)
    elif flags.blind:
        _write_blind_test(flags.folders, flags.output or Path("blind.html"), flags.num_pairs)
    else:
        _compare_scores(flags.folders, flags.output or Path("compare.html"))


def _compare_scores(folders: tuple[Path, ...], page: Path) -> None:
    from tts_core.evaluate.comparison import CAUTION, TITLE, contrast, write_comparison
    from tts_core.evaluate.measures import aligned
    from tts_core.evaluate.runs import read_run

    _check_replaceable(page, TITLE, "a comparison")
    baseline, *others = map(read_run, folders)
    contrasts = [contrast(baseline, other) for other in others]
    for each in contrasts:
        heading = f"{each.run.name} against the baseline, {baseline.name}"
        print(heading, aligned(each.table()), *each.notes, each.conclusion, "", sep="\n")
    print(CAUTION, "--blind True writes a test for listeners.")
    write_comparison(page, contrasts)
    print(f"page: {page}")


def _write_blind_test(folders: tuple[Path, ...], page: Path, num_pairs: int) -> None:
    from tts_core.evaluate.blind_test import TITLE, write_blind_test

    _check_replaceable(page, TITLE, "a blind test")
    count = write_blind_test(page, folders, num_pairs)
    print(f"Wrote {page}: {count} pairs, {page.stat().st_size / 1e6:.1f} MB. Open it, or send it to listeners.")
    print("To merge the answers that they save: tts-core compare --answers answers-*.json")


def _merge_answers(paths: tuple[Path, ...]) -> None:
    from tts_core.evaluate.preferences import merged_preferences

    print("\n\n".join("\n".join(each.lines()) for each in merged_preferences(paths)))


def _check_replaceable(page: Path, title: str, kind: str) -> None:
    if page.is_file() and page.stat().st_size and f"<title>{title}".encode() not in page.read_bytes():
        raise UserError(f"{page} is not {kind}, and would be overwritten: give another --output")
