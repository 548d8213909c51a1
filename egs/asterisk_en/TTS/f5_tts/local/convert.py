"""Convert the package's raw G.722 files to WAV, and its list of transcripts to a table. Nothing is cleaned."""

import csv
import gzip
import shutil
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
import soundfile

from tts_core.recipe import parse_flags

SAMPLE_RATE = 16000


@dataclass(frozen=True)
class Flags:
    """Write the prompts as WAV files, and their transcripts as metadata.csv."""

    sounds_dir: Path
    transcripts: Path
    """core-sounds-LANGUAGE.txt.gz, which has `id: text` lines, and comments that start with a semicolon."""
    output_dir: Path


def decode(path: Path) -> np.ndarray:
    with av.open(str(path), format="g722") as container:
        return np.concatenate([np.empty(0, np.int16), *(frame.to_ndarray()[0] for frame in container.decode(audio=0))])


def convert(flags: Flags) -> None:
    with gzip.open(flags.transcripts, "rt", encoding="utf-8") as file:
        lines = [line.partition(":") for line in file if line.strip() and not line.startswith(";")]
    shutil.rmtree(flags.output_dir / "wavs", ignore_errors=True)  # it may hold the prompts of another language
    for source in flags.sounds_dir.rglob("*.g722"):
        target = flags.output_dir / "wavs" / source.relative_to(flags.sounds_dir).with_suffix(".wav")
        target.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(target, decode(source), SAMPLE_RATE)
    rows = [(name.replace("/", "_"), f"{name}.wav", text.strip()) for name, _, text in lines]
    with (flags.output_dir / "metadata.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows([("id", "audio", "text"), *rows])


if __name__ == "__main__":
    convert(parse_flags(Flags))
