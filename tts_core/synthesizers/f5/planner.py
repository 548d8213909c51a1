"""Planning a request: preparing its prompt, and splitting it into chunks that the model samples in one pass each."""

import io
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from tts_core.audio.edit import trim_silence
from tts_core.audio.io import decode_audio
from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.prompts import normalized_prompt, with_full_stop
from tts_core.synthesizers.f5.timing import AlignedTiming, ChunkPlan, PaddedTiming, Prompt, TextPrompt, whole_frames
from tts_core.synthesizers.recordings import describe_recording, load_recording
from tts_core.text.chunking import chunk_text
from tts_core.text.length import spoken_length
from tts_core.text.tokenizer import check_speakable

PASS_S = 22.0
"""Text is chunked so that the prompt and a chunk take about this long."""
MAX_CHUNK_S = 45.0
_LETTERS_PER_S = 15.0  # the assumed speaking rate when there is no prompt to measure
_MIN_CHUNK_BYTES = 30


class UtterancePlan(NamedTuple):
    prompt: Prompt | None
    plans: list[ChunkPlan]
    overlap_frames: int
    """The number of frames over which consecutive chunks are cross-faded."""
    stretch: float = 1.0
    """The factor by which the mel is time-stretched before vocoding, for a model whose input tokens fix its timing."""


class Planner(Protocol):
    """Prepares a request's prompt, and splits its speech into chunks. Each kind of F5 model has its own."""

    def __call__(self, request: Request, config: SpeakConfig) -> UtterancePlan: ...

    def check_prompt(self, request: Request) -> tuple[int, ...]:
        """Validates a prompt as synthesis would, and returns its semantic tokens if the model reads any."""


class TextPlanner:
    def __init__(self, spec: F5Spec) -> None:
        self._spec = spec
        self._timing = AlignedTiming(spec) if spec.aligner else PaddedTiming(spec)

    @property
    def timing(self) -> AlignedTiming | PaddedTiming:
        return self._timing

    def __call__(self, request: Request, config: SpeakConfig) -> UtterancePlan:
        tokenizer, frame_shift_s = self._spec.tokenizer, self._spec.mel.frame_shift_s
        if request.source_audio is not None:
            raise UserError("this model speaks text, and cannot convert --source-audio: use one of semantic tokens")
        check_speakable(request.text)
        text = tokenizer.normalize(request.text)
        tokenizer.vocabulary.ids(tokenizer.split(text).tokens)  # reports every unknown symbol at once
        prompt = self.prompt(request, config)

        room_s = PASS_S - (len(prompt.mel) * frame_shift_s if prompt else 0)
        letters_per_s = 1 / (prompt.frames_per_letter * frame_shift_s) if prompt else _LETTERS_PER_S
        bytes_per_s = letters_per_s * len(text.encode()) / spoken_length(text)
        chunks = chunk_text(text, max(_MIN_CHUNK_BYTES, int(room_s * bytes_per_s * min(config.speed, 1))))
        natural = torch.tensor([self._timing.natural_frames(chunk, prompt) for chunk in chunks])
        overlap = round(self._timing.cross_fade_s / frame_shift_s)
        if request.duration_s is None:
            total = round(float(natural.sum()) / config.speed)
        elif 0 < request.duration_s <= MAX_CHUNK_S * len(chunks):
            total = round(request.duration_s / frame_shift_s)
        else:
            limit_s = MAX_CHUNK_S * len(chunks)
            raise UserError(f"this text's duration must be above 0 and up to {limit_s:g} s, not {request.duration_s}")
        frames = whole_frames(natural, total + overlap * (len(chunks) - 1)).tolist()
        if max(frames) * frame_shift_s > 2 * MAX_CHUNK_S:
            raise UserError("the speech would be absurdly slow: does the prompt's transcript fit its audio?")
        return UtterancePlan(
            prompt, [self._timing.plan(c, prompt, n) for c, n in zip(chunks, frames, strict=True)], overlap
        )

    def check_prompt(self, request: Request) -> tuple[int, ...]:
        self(request, SpeakConfig())
        return ()

    def prompt(self, request: Request, config: SpeakConfig) -> TextPrompt | None:
        source, stored, rate = request.prompt_audio, self._spec.default_prompt, self._spec.mel.sample_rate
        if (source is None) != (request.prompt_text is None):
            raise UserError("a prompt needs both its audio and its transcript: --prompt-audio and --prompt-text")
        if source is not None and request.prompt_text is not None:
            return self._prepared(load_recording(source, rate), request.prompt_text, describe_recording(source))
        if stored and config.default_prompt:
            name, text = "the bundle's prompt", self._spec.tokenizer.without_unreadable(stored.text)
            return self._prepared(decode_audio(io.BytesIO(stored.wav), name, rate), text, name)
        return None

    def _prepared(self, audio: Tensor, transcript: str, name: str) -> TextPrompt:
        tokenizer = self._spec.tokenizer
        normalized = normalized_prompt(trim_silence(audio, self._spec.mel.sample_rate), self._spec, name)
        try:
            check_speakable(transcript)
            transcript = with_full_stop(tokenizer.normalize(transcript), tokenizer)
            text = tokenizer.split(transcript)
            tokenizer.vocabulary.ids(text.tokens)
        except UserError as error:
            raise UserError(f"in the transcript of {name}: {error}") from error
        if len(text.tokens) + 2 > len(normalized.mel):
            raise UserError(f"the transcript of {name} is too long for its audio: give only the words spoken in it")
        prompt = TextPrompt(
            normalized.audio, normalized.gain, normalized.mel, text, len(normalized.mel) / spoken_length(transcript)
        )
        return self._timing.fit_prompt(prompt, name)
