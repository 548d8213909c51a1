"""Make four voices of each of the teacher's, since resampling a clip takes a thousandth of the time of making one."""

import csv
from dataclasses import dataclass
from pathlib import Path

import soundfile
from clips import clip_path, write_clip, write_table

from tts_core.recipe import parse_flags

_SIZES = (0.93, 1.05, 1.1)


@dataclass(frozen=True)
class Flags:
    """Write each clip of synthetic.csv in three other voice sizes, under wavs/. List them in resized.csv."""

    speech_dir: Path


def resize(flags: Flags) -> None:
    with (flags.speech_dir / "synthetic.csv").open(encoding="utf-8", newline="") as file:
        clips, rows = list(csv.DictReader(file)), []
    for clip in clips:
        audio, rate = soundfile.read(flags.speech_dir / clip["audio"], dtype="float32")
        for size in _SIZES:
            speaker, clip_id = (f"{clip[column]}_{round(size * 100):03}" for column in ("speaker", "id"))
            write_clip(clip_path(flags.speech_dir, speaker, clip_id), audio, rate, size)
            rows.append((clip_id, clip["text"], speaker, clip["language"]))
    write_table(flags.speech_dir / "resized.csv", rows)
    print(f"Made {len(rows)} more clips of {len(clips)}")


if __name__ == "__main__":
    resize(parse_flags(Flags))
