"""Planning a request: preparing its prompt, and splitting it into chunks that the model samples in one pass each."""

import io
from dataclasses import replace
from typing import NamedTuple, Protocol

import torch
from torch import Generator, Tensor

from tts_core.audio.edit import trim_silence
from tts_core.audio.io import decode_audio
from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.models.f5.flow import F5
from tts_core.models.f5.prosody import Prosody
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.prompts import normalized_prompt, with_full_stop, without_room
from tts_core.synthesizers.f5.takes import stored_prompt, take_of, with_speaker
from tts_core.synthesizers.f5.timing import AlignedTiming, ChunkPlan, PaddedTiming, Prompt, TextPrompt, whole_frames
from tts_core.synthesizers.recordings import describe_recording, load_recording
from tts_core.text.reader import Reader
from tts_core.text.script import read
from tts_core.text.splitting.length import spoken_length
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
    pitch_range: float = 1.0


class Planner(Protocol):
    """Prepares a request's prompt, and splits its speech into chunks. Each kind of F5 model has its own."""

    def __call__(self, request: Request, config: SpeakConfig, generator: Generator | None = None) -> UtterancePlan:
        """The request's text is normalised. With a `generator`, a model that can samples its timing and intonation."""

    def check_prompt(self, request: Request) -> tuple[int, ...]:
        """Validates a prompt as synthesis would, and returns its semantic tokens if the model reads any."""


class TextPlanner:
    def __init__(self, spec: F5Spec, model: F5 | None = None) -> None:
        """A `model` with speaker vectors predicts the durations. Otherwise the aligner does."""
        self._prosody = model.intonation if model and isinstance(model.intonation, Prosody) else None
        self._spec, self.reader = spec, Reader.of(spec.tokenizer, spec.lexicon)
        self._timings: dict[str, AlignedTiming | PaddedTiming] = {}
        self.timing = self._timing_for(self.reader)

    def __call__(self, request: Request, config: SpeakConfig, generator: Generator | None = None) -> UtterancePlan:
        request, config = with_speaker(self._spec.speakers, request, config)
        reader, frame_shift_s = config.reader(self.reader), self._spec.mel.frame_shift_s
        text, timing = request.text, self._timing_for(reader)
        prompt = self.prompt(request, config)

        room_s = PASS_S - (len(prompt.mel) * frame_shift_s if prompt else 0)
        letters_per_s = 1 / (prompt.frames_per_letter * frame_shift_s) if prompt else _LETTERS_PER_S
        bytes_per_s = letters_per_s * len(text.encode()) / spoken_length(text)
        chunks = reader.chunks(text, max(_MIN_CHUNK_BYTES, int(room_s * bytes_per_s * min(config.speed, 1))))
        take = take_of(self._spec.speakers, config, generator, request.seed or 0)
        emphasis = iter(request.emphasis) if request.emphasis else None  # each chunk takes that of its own words
        drafts = [timing.draft(chunk, prompt, take, emphasis) for chunk in chunks]
        natural = torch.tensor([float(draft.frames.sum()) for draft in drafts])
        overlap = round(timing.cross_fade_s / frame_shift_s)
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
        plans = [timing.plan(draft, prompt, count) for draft, count in zip(drafts, frames, strict=True)]
        return UtterancePlan(prompt, plans, overlap, pitch_range=request.pitch_range)

    @torch.no_grad()
    def check_prompt(self, request: Request) -> tuple[int, ...]:
        self(replace(request, text=read(self.reader, request.text)), SpeakConfig())
        return ()

    def _timing_for(self, reader: Reader) -> AlignedTiming | PaddedTiming:
        """A timing splits text into tokens, so each espeak voice needs its own."""
        assert reader.tokenizer
        voice = reader.config.espeak_voice if reader.config.frontend == "espeak" else ""
        if voice not in self._timings:
            spec = replace(self._spec, tokenizer=reader.tokenizer)
            self._timings[voice] = AlignedTiming(spec, self._prosody) if spec.aligner else PaddedTiming(spec)
        return self._timings[voice]

    def prompt(self, request: Request, config: SpeakConfig) -> TextPrompt | None:
        """`config` is as `with_speaker` returns it."""
        source, rate = request.prompt_audio, self._spec.mel.sample_rate
        if stored := stored_prompt(self._spec, request, config):
            name, text = "the bundle's prompt", self._spec.tokenizer.without_unreadable(stored.text)
            return self._prepared(
                decode_audio(io.BytesIO(stored.wav), name, rate), text, name, replace(self.reader, is_quiet=True)
            )
        if (source is None) != (request.prompt_text is None):
            raise UserError("a prompt needs both its audio and its transcript: --prompt-audio and --prompt-text")
        if source is not None and request.prompt_text is not None:
            audio, reader = load_recording(source, rate), config.reader(self.reader)
            # A padded model is most often a large one of F5-TTS's, which is at home in rooms and copies finer detail.
            audio = without_room(audio, rate) if self._spec.aligner else audio
            speaker = take_of(self._spec.speakers, config).speaker
            return self._prepared(audio, request.prompt_text, describe_recording(source), reader, speaker)
        return None

    def _prepared(self, audio: Tensor, transcript: str, name: str, reader: Reader, speaker: int = 0) -> TextPrompt:
        tokenizer = reader.tokenizer
        assert tokenizer
        normalized = normalized_prompt(trim_silence(audio, self._spec.mel.sample_rate), self._spec, name)
        try:
            check_speakable(transcript)
            transcript = with_full_stop(reader.normalized(transcript), tokenizer)
            text = tokenizer.split(transcript)
        except UserError as error:
            raise UserError(f"in the transcript of {name}: {error}") from error
        if len(text.tokens) + 2 > len(normalized.mel):
            raise UserError(f"the transcript of {name} is too long for its audio: give only the words spoken in it")
        prompt = TextPrompt(
            normalized.audio, normalized.gain, normalized.mel, text, len(normalized.mel) / spoken_length(transcript)
        )
        return self.timing.fit_prompt(prompt, name, speaker)
