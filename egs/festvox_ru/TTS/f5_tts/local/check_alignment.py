"""Measure the aligner against the phone boundaries that come with festvox-ru."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from lhotse import CutSet

from tts_core.recipe import parse_flags

MIN_PAUSE_S = 0.1
# Phones that one letter nearly always spells.
LETTERS = {"m": "м", "mm": "м", "n": "н", "nn": "н", "l": "л", "ll": "л", "r": "р", "rr": "р"}


@dataclass(frozen=True)
class Flags:
    manifest_dir: Path
    lab_dir: Path


def read_phones(path: Path) -> list[tuple[str, float, float]]:
    """Returns each phone with its start and end time. Each line after the header holds: end, colour, phone."""
    rows = [("0", "", ""), *(line.split() for line in path.read_text("utf-8").splitlines()[1:])]
    return [(row[2], float(before[0]), float(row[0])) for before, row in pairwise(rows)]


def main(flags: Flags) -> None:
    errors_s: dict[str, list[float]] = {"edges of pauses": [], "starts of м, н, л, р": []}
    pauses, consonants = errors_s.values()
    for cut in (cut for path in flags.manifest_dir.glob("cuts_*.jsonl.gz") for cut in CutSet.from_file(path)):
        tokens, frames = map(np.array, zip(*cut.token_frames, strict=True))
        bounds = np.r_[0, frames.cumsum()] * cut.frame_shift
        change = np.diff(np.r_[0, np.char.isalpha(tokens), 0])
        word_starts, word_ends = bounds[change > 0], bounds[change < 0]
        for phone, start, end in read_phones(flags.lab_dir / f"{cut.id}.lab")[1:-1]:
            if phone == "pau" and end - start >= MIN_PAUSE_S:
                pauses += [np.abs(word_ends - start).min(), np.abs(word_starts - end).min()]
            elif phone in LETTERS:
                consonants.append(np.abs(bounds[:-1][tokens == LETTERS[phone]] - start).min(initial=np.inf))
    for name, errors in errors_s.items():
        within = ", ".join(f"{np.mean(np.array(errors) <= ms / 1000):.0%} within {ms} ms" for ms in (50, 100))
        print(f"{len(errors)} {name}: median error {np.median(errors) * 1000:.0f} ms, {within}")


if __name__ == "__main__":
    main(parse_flags(Flags))
