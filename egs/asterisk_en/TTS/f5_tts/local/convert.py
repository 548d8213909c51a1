"""Convert the package's raw G.722 files to WAV, and its list of transcripts to a table. Nothing is cleaned."""

import csv
import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from tts_core.base.errors import require, short_errors
from tts_core.base.files import atomic_path
from tts_core.recipe import parse_flags

SAMPLE_RATE = 16000


@dataclass(frozen=True)
class Flags:
    """Write the prompts as WAV files, and their transcripts as metadata.csv."""

    sounds_dir: Path
    transcripts: Path
    """core-sounds-en.txt.gz, which has `id: text` lines, and comments that start with a semicolon."""
    output_dir: Path


def decode(path: Path) -> np.ndarray:
    with require("av", "g722").open(str(path), format="g722") as container:
        return np.concatenate([np.empty(0, np.int16), *(frame.to_ndarray()[0] for frame in container.decode(audio=0))])


def convert(flags: Flags) -> None:
    with gzip.open(flags.transcripts, "rt", encoding="utf-8") as file:
        lines = [line.partition(":") for line in file if line.strip() and not line.startswith(";")]
    for source in flags.sounds_dir.rglob("*.g722"):
        target = flags.output_dir / "wavs" / source.relative_to(flags.sounds_dir).with_suffix(".wav")
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, decode(source), SAMPLE_RATE)
    rows = [(name.replace("/", "_"), f"{name}.wav", text.strip()) for name, _, text in lines]
    with atomic_path(flags.output_dir / "metadata.csv") as path, path.open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("id", "audio", "text"), *rows])


if __name__ == "__main__":
    with short_errors():
        convert(parse_flags(Flags))
