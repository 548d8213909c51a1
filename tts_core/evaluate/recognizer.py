"""Greedy speech recognition by a Whisper or CTC model."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.resampling import resample
from tts_core.base.errors import UserError, require
from tts_core.base.files import file_digest, to_json
from tts_core.evaluate.whisper_languages import whisper_code
from tts_core.evaluate.words import language_code
from tts_core.runtime.transformers_models import load_model, load_part, model_digests, model_folder, quiet

MAX_PIECE_S = 30  # Whisper's window. It also bounds the attention of a CTC model.


class Recognizer(ABC):
    language: str | None = None
    """The language that the model is forced to decode, if any."""

    def __init__(self, auto_class: str, folder: Path, device: torch.device | str, batch_size: int) -> None:
        self.model = load_model(auto_class, folder, device)
        self.extractor = load_part("AutoFeatureExtractor", folder)
        self.tokenizer = load_part("AutoTokenizer", folder)
        self.sample_rate: int = self.extractor.sampling_rate
        self.folder, self.batch_size = folder, batch_size

    def in_language(self, language: str) -> Self:
        """Returns a recogniser with the same weights for a code such as de or pt-BR."""
        return self

    def fingerprint(self) -> str:
        """Returns a hash of everything besides the audio that determines a transcript.

        The batch size affects only rounding, so it is left out.
        """
        parts = {
            "model": model_digests(self.folder),
            "language": self.language,
            "device": self.model.device.type,
            "decoding": file_digest(Path(__file__)),
            "libraries": [version("torch"), version("transformers")],
        }
        return hashlib.sha256(to_json(parts).encode()).hexdigest()

    @torch.inference_mode()
    def transcribe(
        self, audios: Sequence[Tensor], sample_rate: int, advance: Callable[[int], object] = lambda count: None
    ) -> list[str]:
        """Returns the transcript of each waveform [samples], which may have any length.

        `advance` is called with the number of waveforms newly processed, to report progress.
        """
        resampled = (resample(audio.float().cpu(), sample_rate, self.sample_rate) for audio in audios)
        groups = [split_at_pauses(audio, self.sample_rate, MAX_PIECE_S) for audio in resampled]
        pieces = [piece for group in groups for piece in group]
        ends_a_waveform = (number == len(group) for group in groups for number in range(1, len(group) + 1))

        def count_pieces(count: int) -> None:
            advance(sum(islice(ends_a_waveform, count)))

        with quiet():
            batches = (pieces[start : start + self.batch_size] for start in range(0, len(pieces), self.batch_size))
            texts = (text.strip() for batch in batches for text in self._recognize(batch, count_pieces))
            return [" ".join(islice(texts, len(group))).strip() for group in groups]

    @abstractmethod
    def _recognize(self, pieces: Sequence[Tensor], advance: Callable[[int], object]) -> list[str]:
        """Returns the transcript of each piece [samples], which lasts at most `MAX_PIECE_S`."""


class _Ctc(Recognizer):
    def _recognize(self, pieces: Sequence[Tensor], advance: Callable[[int], object]) -> list[str]:
        # No batching: many CTC models normalise over time without a padding mask, so padding would change the text.
        texts = []
        for piece in pieces:
            texts.append(self._recognize_one(piece))
            advance(1)
        return texts

    def _recognize_one(self, audio: Tensor) -> str:
        audio = F.pad(audio, (0, max(0, self.sample_rate // 10 - len(audio))))  # the convolutions need a few frames
        inputs = self.extractor(audio.numpy(), sampling_rate=self.sample_rate, return_tensors="pt")
        return self.tokenizer.decode(self.model(**inputs.to(self.model.device)).logits[0].argmax(dim=-1).tolist())


class Whisper(Recognizer):
    def __init__(self, folder: Path, language: str | None, device: torch.device | str, batch_size: int) -> None:
        super().__init__("AutoModelForSpeechSeq2Seq", folder, device, batch_size)
        self._force(language)

    def in_language(self, language: str) -> Self:
        other = copy(self)
        other._force(whisper_code(language) or self.language)
        return other

    def _force(self, language: str | None) -> None:
        config = self.model.generation_config
        known = getattr(config, "lang_to_id", {}) if getattr(config, "is_multilingual", True) else {}
        if language and f"<|{language}|>" not in (known or ["<|en|>"]):
            raise UserError(f"{self.folder} does not know the language {language!r}: name another model with --asr")
        self.language = language
        self.task = {"task": "transcribe", "language": language} if known else {}

    def _recognize(self, pieces: Sequence[Tensor], advance: Callable[[int], object]) -> list[str]:
        texts = []
        durations_s = [len(piece) / self.sample_rate for piece in pieces]
        sequences = self.generate(self.encode(pieces, advance), durations_s)
        for piece, duration_s, tokens in zip(pieces, durations_s, sequences, strict=True):
            is_full = (
                len(tokens) >= self.model.config.max_target_positions and tokens[-1] != self.tokenizer.eos_token_id
            )
            if is_full and duration_s > 8:  # in some writing systems, 30 s of speech overflows the decoder's context
                halves = split_at_pauses(piece, self.sample_rate, 0.7 * duration_s)
                texts.append(" ".join(text.strip() for text in self._recognize(halves, lambda count: None)))
            else:
                texts.append(self.tokenizer.decode(tokens, skip_special_tokens=True))
        return texts

    def encode(self, pieces: Sequence[Tensor], advance: Callable[[int], object] = lambda count: None) -> Any:
        """Runs Whisper's encoder.

        On a CPU each piece takes seconds, so they are encoded one by one to report progress.
        """
        inputs = self.extractor([p.numpy() for p in pieces], sampling_rate=self.sample_rate, return_tensors="pt")
        encoded = []
        for features in inputs.input_features.split(1 if self.model.device.type == "cpu" else len(pieces)):
            encoded.append(self.model.get_encoder()(features.to(self.model.device)).last_hidden_state)
            advance(len(features))
        return require("transformers.modeling_outputs", "score").BaseModelOutput(torch.cat(encoded))

    def generate(self, encoded: Any, durations_s: Sequence[float]) -> list[list[int]]:
        """Returns the tokens of each encoded piece, special ones included."""

        def runaways(tokens: Tensor, scores: object, **_: object) -> Tensor:
            return torch.tensor(list(map(is_runaway, tokens.tolist(), durations_s)), device=tokens.device)

        return self.model.generate(
            # Passing the encoder's output keeps language detection from running the encoder a second time.
            encoder_outputs=encoded,
            **self.task,
            num_beams=1,
            max_length=self.model.config.max_target_positions,
            return_timestamps=False,
            force_unique_generate_call=True,
            stopping_criteria=[runaways],
        ).tolist()


def load_recognizer(
    name: str | Path, language: str | None, device: torch.device | str, batch_size: int = 8
) -> Recognizer:
    """Loads an ASR model by folder or hub name.

    Without `language`, a multilingual Whisper detects the language of each utterance.
    """
    if language:
        codes = require("transformers.models.whisper.tokenization_whisper", "score").LANGUAGES
        if language_code(language) not in codes:
            raise UserError(f"unknown language {language!r}: use one of {' '.join(sorted(codes))}")
        language = language_code(language)
    folder = model_folder(name)
    if load_part("AutoConfig", folder).model_type == "whisper":
        return Whisper(folder, language, device, batch_size)
    return _Ctc("AutoModelForCTC", folder, device, batch_size)


def split_at_pauses(audio: Tensor, sample_rate: int, max_duration_s: float) -> list[Tensor]:
    """Splits `audio` [samples] into pieces of at most `max_duration_s`, dropping nothing.

    Each cut lies in the quietest 200 ms window that leaves no piece too long or too short.
    """
    limit, window, hop = int(max_duration_s * sample_rate), sample_rate // 5, sample_rate // 100
    pieces = []
    while len(audio) > limit:
        start, end = limit // 2, min(limit, len(audio) - limit // 4)
        power = F.avg_pool1d(audio[None, start:end].square(), window, hop)
        cut = start + int(power.argmin()) * hop + window // 2
        pieces.append(audio[:cut])
        audio = audio[cut:]
    return [*pieces, audio]


def is_runaway(tokens: Sequence[int], duration_s: float) -> bool:
    """Returns whether decoding is stuck in a repetition loop.

    The tokens must both repeat and be too many for the audio. Either alone occurs in real speech: a speaker may
    stutter, and some languages, such as Burmese, take many tokens per second.
    """
    if len(tokens) < 16 + 12 * duration_s:  # English takes about 4 tokens a second, and hyphenated digits 8
        return False
    for period in range(1, len(tokens) // 4 + 1):
        span = max(16, 4 * period)
        if tokens[-span:-period] == tokens[period - span :]:
            return True
    return False
