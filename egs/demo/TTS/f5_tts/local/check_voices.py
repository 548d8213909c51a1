"""Check that each output has its prompt's voice, by finding the speaker whose mean spectrum is nearest to it."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from tyro.conf import Positional

import tts_core
from tts_core.recipe import parse_flags


@dataclass(frozen=True)
class Flags:
    folder: Positional[Path]


def timbre(path: Path) -> torch.Tensor:
    """Returns the time-averaged log-mel spectrum, with its overall level subtracted."""
    spectrum = tts_core.log_mel(path).mean(dim=1)
    return spectrum - spectrum.mean()


def main(flags: Flags) -> None:
    rows = map(json.loads, (flags.folder / "results.jsonl").read_bytes().splitlines())
    names = [f"{row['id']}.wav" for row in rows if "prompt" in row.get("companions", [])]
    recordings = defaultdict(list)
    for name in names:  # an id starts with its speaker
        recordings[name.split("-")[0]].append(timbre(flags.folder / "floor" / name))
    voices = {speaker: torch.stack(each).mean(dim=0) for speaker, each in recordings.items()}

    def speaker_of(path: Path) -> str:
        heard = timbre(path)
        return min(voices, key=lambda speaker: float(heard.dist(voices[speaker])))

    same = sum(speaker_of(flags.folder / name) == speaker_of(flags.folder / "prompt" / name) for name in names)
    print(f"{same} of {len(names)} outputs have their prompt's voice, of the {len(voices)} in the test set")


if __name__ == "__main__":
    main(parse_flags(Flags))
