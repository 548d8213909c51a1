"""Make several voices of one speaker's recordings."""

import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import soundfile
from clips import clip_path, write_clip, write_table

from tts_core.recipe import parse_flags

_SIZES = (0.9, 1.1, 1.2, 1.3)


@dataclass(frozen=True)
class Flags:
    """Write each cut as it is, and in one of the resized voices, under wavs/. List them in real.csv."""

    cuts: Path
    """A manifest whose cuts are whole mono files."""
    speaker: str
    language: str
    output_dir: Path
    num_jobs: int = 1


def resize(flags: Flags) -> None:
    with gzip.open(flags.cuts, "rt", encoding="utf-8") as file:
        cuts = [json.loads(line) for line in file]

    def write(number: int) -> list[tuple[str, str, str, str]]:
        cut, rows = cuts[number], []
        audio, rate = soundfile.read(cut["recording"]["sources"][0]["source"], dtype="float32")
        for size in (1.0, _SIZES[number % len(_SIZES)]):
            speaker = flags.speaker if size == 1 else f"{flags.speaker}_{round(size * 100):03}"
            clip_id = f"{speaker}-{cut['id']}"
            write_clip(clip_path(flags.output_dir, speaker, clip_id), audio, rate, size)
            rows.append((clip_id, cut["supervisions"][0]["text"], speaker, flags.language))
        return rows

    with ThreadPoolExecutor(flags.num_jobs) as pool:
        rows = [row for some in pool.map(write, range(len(cuts))) for row in some]
    write_table(flags.output_dir / "real.csv", rows)
    print(f"Made {len(rows)} clips of {len(cuts)} recordings")


if __name__ == "__main__":
    resize(parse_flags(Flags))
