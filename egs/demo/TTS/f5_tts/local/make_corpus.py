"""Write a corpus of synthetic speech: strings of 3 to 6 digits, all different, in two Piper voices."""

import random
from dataclasses import dataclass
from pathlib import Path

import torch
from tqdm import tqdm

from tts_core.audio.io import write_wav
from tts_core.config import parse_flags
from tts_core.errors import UserError, require, short_errors
from tts_core.files import write_text
from tts_core.hub import find_file

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
VOICES = ("ljspeech", "john")
MAX_UTTERANCES = 100_000


@dataclass(frozen=True)
class Flags:
    output_dir: Path
    num_utterances: int


def digit_strings(count: int) -> list[str]:
    rng, texts = random.Random(0), dict[str, None]()
    while len(texts) < count:
        texts[" ".join(rng.choices(DIGITS, k=rng.randint(3, 6)))] = None
    return list(texts)


def main(flags: Flags) -> None:
    if not 0 < flags.num_utterances <= MAX_UTTERANCES:
        raise UserError(f"--num-utterances must be from 1 to {MAX_UTTERANCES}")
    piper = require("piper", "piper")
    texts, rows = digit_strings(flags.num_utterances), ["id|text|speaker"]
    for turn, name in enumerate(VOICES):
        model = f"rhasspy/piper-voices/en/en_US/{name}/medium/en_US-{name}-medium.onnx"
        voice = piper.PiperVoice.load(find_file(model), find_file(f"{model}.json"))
        print(f"Speaking as {name}", flush=True)
        for number in tqdm(range(turn, len(texts), len(VOICES)), unit=" strings", disable=None):
            [speech] = voice.synthesize(f"{texts[number]}.", piper.SynthesisConfig(volume=0.7))
            audio = torch.from_numpy(speech.audio_float_array)
            write_wav(flags.output_dir / "wavs" / f"{name}-{number:05d}.wav", audio, speech.sample_rate)
            rows.append(f"{name}-{number:05d}|{texts[number]}|{name}")
    write_text(flags.output_dir / "metadata.csv", "\n".join(rows) + "\n")


if __name__ == "__main__":
    with short_errors():
        main(parse_flags(Flags))
