"""Check that each output has its prompt's voice, by which speaker's mean spectrum it lies nearest to."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import torch
from tyro.conf import Positional

from tts_core.audio.io import read_audio
from tts_core.audio.mel import MELS, log_mel
from tts_core.config import parse_flags
from tts_core.errors import short_errors
from tts_core.files import read_text

MEL = MELS["vocos"]


@dataclass(frozen=True)
class Flags:
    folder: Positional[Path]


def timbre(path: Path) -> torch.Tensor:
    """The mean log-mel spectrum, less its level."""
    spectrum = log_mel(read_audio(path, MEL.sample_rate), MEL).mean(dim=0)
    return spectrum - spectrum.mean()


def main(flags: Flags) -> None:
    rows = map(json.loads, read_text(flags.folder / "results.jsonl").splitlines())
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
    with short_errors():
        main(parse_flags(Flags))
