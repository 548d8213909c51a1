"""The demo corpus: synthetic speech, of digit strings that are all different, in two Piper voices."""

import json
import logging
import random
from pathlib import Path
from typing import Any

import torch

from tts_core.audio.io import write_wav
from tts_core.base.errors import UserError, require
from tts_core.base.files import read_text, remove_partials, write_text
from tts_core.base.hub import find_file
from tts_core.runtime.progress import with_progress

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
VOICES = ("ljspeech", "john")
MAX_UTTERANCES = 100_000

log = logging.getLogger(__name__)


def digit_strings(count: int) -> list[str]:
    rng, texts = random.Random(0), dict[str, None]()
    while len(texts) < count:
        texts[" ".join(rng.choices(DIGITS, k=rng.randint(3, 6)))] = None
    return list(texts)


def voice_files(name: str) -> tuple[Path, Path]:
    """Returns the paths of a Piper voice's model and config, downloaded from the hub."""
    model = f"rhasspy/piper-voices/en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    return find_file(model), find_file(f"{model}.json")


def load_piper_voice(model: Path, config: Path) -> Any:
    """Loads a voice like `PiperVoice.load`, but with threads that follow OMP_NUM_THREADS and do not spin-wait."""
    piper, onnxruntime = require("piper", "piper"), require("onnxruntime", "piper")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return piper.PiperVoice(session, piper.PiperConfig.from_dict(json.loads(read_text(config))))


def make_digits(folder: Path, count: int) -> None:
    """Synthesizes `count` utterances, and writes wavs/ and metadata.csv in `folder`."""
    if not 0 < count <= MAX_UTTERANCES:
        raise UserError(f"--num-utterances must be from 1 to {MAX_UTTERANCES}")
    table, rows = folder / "metadata.csv", ["id|text|speaker"]
    if table.exists() and not table.read_bytes().startswith(f"{rows[0]}\n{VOICES[0]}-00000|".encode()):
        raise UserError(f"{table} is another corpus's, and would be overwritten: use another --output-dir")
    piper, texts = require("piper", "piper"), digit_strings(count)
    remove_partials(folder / "wavs")
    for turn, name in enumerate(VOICES):
        voice = load_piper_voice(*voice_files(name))
        log.info("Speaking as %s", name)
        numbers = range(turn, count, len(VOICES))
        for number in with_progress(numbers, len(numbers), "strings", name):
            [speech] = voice.synthesize(f"{texts[number]}.", piper.SynthesisConfig(volume=0.7))
            cut_id = f"{name}-{number:05d}"
            write_wav(folder / "wavs" / f"{cut_id}.wav", torch.from_numpy(speech.audio_float_array), speech.sample_rate)
            rows.append(f"{cut_id}|{texts[number]}|{name}")
    write_text(table, "\n".join(rows) + "\n")
