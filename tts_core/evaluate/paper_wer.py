"""The error rate of one utterance, as the scripts of F5-TTS and Seed-TTS hear and count it.

They only drop the punctuation, so "21" for "twenty one" is two errors, and "well-known" is one word.
"""

import re
import string
from pathlib import Path
from typing import Any, NamedTuple

import torch

from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError, require
from tts_core.base.files import read_text
from tts_core.runtime.transformers_models import load_model, load_part, model_folder, quiet

MAX_DURATION_S = 120
MAX_TRANSCRIPTS_BYTES = 2**26
_FULL_WIDTH = "".join(chr(ord(mark) + 0xFEE0) for mark in string.punctuation)
_CHINESE_MARKS = "｟｠｡｢｣､\u3000、。〃〈〉《》「」『』【】〔〕〖〗〘〙〚〛〜〝〞〟〰〾〿–—‘’‛“”„‟…‧﹏﹑﹔·"
PUNCTUATION = string.punctuation + _FULL_WIDTH + _CHINESE_MARKS


class Rules(NamedTuple):
    punctuation: str
    num_beams: int
    timestamps: bool
    """Whether Whisper also predicts times, and so hears on past its window of 30 s."""


RULES = {
    "f5-tts": Rules(PUNCTUATION, num_beams=5, timestamps=True),
    "seed-tts": Rules(PUNCTUATION.replace("'", ""), num_beams=1, timestamps=False),
}


def error_rate(text: str, transcript: str, language: str, rules: Rules) -> float:
    """Counts words in English, and characters in Chinese."""
    if language == "zh":
        transcript = require("wetext", "score").preprocess(transcript, traditional_to_simple=True)
    wanted, heard = (_units(each, language, rules) for each in (text, transcript))
    return require("rapidfuzz.distance", "score").Levenshtein.distance(wanted, heard) / max(len(wanted), 1)


def _units(text: str, language: str, rules: Rules) -> list[str]:
    bare = text.translate(dict.fromkeys(map(ord, rules.punctuation)))
    return list("".join(bare.split())) if language == "zh" else bare.lower().split()


class PaperWhisper:
    """Hears one file at a time. Unlike our own recogniser, it is not stopped when it repeats itself."""

    def __init__(self, name: str, language: str, rules: Rules, device: torch.device) -> None:
        folder = model_folder(name)
        self._model = load_model("WhisperForConditionalGeneration", folder, device)
        self._extractor, self._tokenizer = (
            load_part(part, folder) for part in ("AutoFeatureExtractor", "AutoTokenizer")
        )
        self._options: dict[str, Any] = {"num_beams": rules.num_beams, "return_timestamps": rules.timestamps}
        if getattr(self._model.generation_config, "is_multilingual", False):
            self._options |= {"language": language, "task": "transcribe"}

    @torch.inference_mode()
    def __call__(self, path: Path) -> str:
        rate = self._extractor.sampling_rate
        audio = read_audio(path, rate, MAX_DURATION_S).numpy()
        inputs = self._extractor(
            audio, sampling_rate=rate, truncation=not self._options["return_timestamps"], return_tensors="pt"
        )
        with quiet():
            [tokens] = self._model.generate(inputs.input_features.to(self._model.device), **self._options)
        return self._tokenizer.decode(tokens, skip_special_tokens=True).strip()


def read_transcripts(path: Path) -> dict[str, str]:
    """Reads lines of an id and its text, as in Kaldi. The id may end in .wav, and a | may follow it."""
    if path.is_file() and path.stat().st_size > MAX_TRANSCRIPTS_BYTES:
        raise UserError(f"{path} is over {MAX_TRANSCRIPTS_BYTES >> 20} MiB, too large for a test list's transcripts")
    transcripts: dict[str, str] = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        name, text, *_ = [*re.split(r"[\s|]+", line.strip(), maxsplit=1), ""]
        if (name := re.sub(r"(?i)\.wav$", "", name)) and transcripts.setdefault(name, text) != text:
            raise UserError(f"{path}, line {number}: {name} has another transcript already: keep one")
    return transcripts
