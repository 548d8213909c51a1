"""Check that each output has its prompt's voice. The demo's two voices are an octave apart, so pitch tells them."""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import torch
from tyro.conf import Positional

from tts_core.audio.io import read_audio
from tts_core.config import parse_flags
from tts_core.errors import short_errors
from tts_core.files import read_text

RATE, WINDOW = 16000, 640
LOWEST_HZ, HIGHEST_HZ = 70, 350
SAME_VOICE_SEMITONES = 5


@dataclass(frozen=True)
class Flags:
    folder: Positional[Path]


def pitch_hz(path: Path) -> float:
    """The median over the louder half of the windows, by autocorrelation."""
    windows = read_audio(path, RATE).unfold(0, WINDOW, WINDOW // 4)
    correlation = torch.fft.irfft(torch.fft.rfft(windows, 2 * WINDOW).abs().square())
    shortest = RATE // HIGHEST_HZ
    periods = shortest + correlation[:, shortest : RATE // LOWEST_HZ].argmax(dim=1)
    return RATE / float(periods[correlation[:, 0] >= correlation[:, 0].median()].median())


def main(flags: Flags) -> None:
    rows = map(json.loads, read_text(flags.folder / "results.jsonl").splitlines())
    names = [f"{row['id']}.wav" for row in rows if "prompt" in row.get("companions", [])]
    gaps = [
        abs(12 * math.log2(pitch_hz(flags.folder / name) / pitch_hz(flags.folder / "prompt" / name))) for name in names
    ]
    close = sum(gap < SAME_VOICE_SEMITONES for gap in gaps)
    print(f"{close} of {len(gaps)} outputs are within {SAME_VOICE_SEMITONES} semitones of their prompt's pitch")


if __name__ == "__main__":
    with short_errors():
        main(parse_flags(Flags))
