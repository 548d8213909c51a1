"""Make a table of the Dutch lines of the two fish, from the game's scripts."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tts_core.recipe import parse_flags

STRING = r'"((?:[^"\\]|\\.)*)"'
LINE = re.compile(rf'dialogId\({STRING},\s*"font_(small|big)",\s*{STRING}\)\s*dialogStr\({STRING}\)')


@dataclass(frozen=True)
class Flags:
    """Write the id, recording, text and speaker of each line as a CSV table."""

    game_dir: Path
    """The folder with the game's script/ and sound/."""
    output: Path


def lines(game_dir: Path) -> Iterator[tuple[str, Path, str, str]]:
    for script in sorted(game_dir.glob("script/*/*dialogs_nl.lua")):
        level = script.parent.name
        # The lines that all levels share have subfolders.
        sounds = {path.stem: path for path in sorted(game_dir.glob(f"sound/{level}/**/nl/*.ogg"))}
        for name, speaker, _english, text in LINE.findall(script.read_text("utf-8")):
            if name in sounds and "%" not in text:  # the game fills in a number there, which the actors do not say
                yield f"{level}_{name}", sounds.pop(name), re.sub(r"\\(.)", r"\1", text), speaker


def write_table(flags: Flags) -> None:
    flags.output.parent.mkdir(parents=True, exist_ok=True)
    with flags.output.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("id", "audio", "text", "speaker"), *lines(flags.game_dir.resolve())])


if __name__ == "__main__":
    write_table(parse_flags(Flags))
