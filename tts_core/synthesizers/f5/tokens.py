"""Planning F5 synthesis from semantic tokens, which come from a recording (voice conversion) or from a speech LM."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Generator, Tensor

from tts_core.audio.io import decode_audio
from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.models.f5.flow import F5
from tts_core.models.f5.text import Text, token_frames, with_fillers
from tts_core.semantic.bundles import read_tokenizer
from tts_core.semantic.tokenizer import SemanticTokenizer, load_tokenizer
from tts_core.specs.f5 import BaseF5Spec, F5Spec, StoredPrompt, TokenF5Spec
from tts_core.synthesizers.config import SPEED_RANGE, SpeakConfig
from tts_core.synthesizers.f5.planner import PASS_S, Planner, TextPlanner, UtterancePlan
from tts_core.synthesizers.f5.prompts import normalized_prompt
from tts_core.synthesizers.f5.takes import stored_prompt
from tts_core.synthesizers.f5.timing import MAX_PROMPT_S, ChunkPlan, PaddedTiming, Prompt
from tts_core.synthesizers.recordings import describe_recording, load_recording
from tts_core.text.phrasing import phrasing_of_one_sentence

if TYPE_CHECKING:
    from lhotse.cut import Cut

MAX_SOURCE_S = 600.0


@dataclass(frozen=True)
class TokenPrompt(Prompt):
    """A prompt with its semantic tokens. If it is long, `mel` covers only the last of them."""

    tokens: Tensor
    transcript: str | None


class TokenPlanner:
    def __init__(self, spec: TokenF5Spec, device: torch.device) -> None:
        self._spec, self._device = spec, device

    def __call__(self, request: Request, config: SpeakConfig, generator: Generator | None = None) -> UtterancePlan:
        return self.plan(request, self.prompt(request, config), self.source_tokens(request), config)

    def check_prompt(self, request: Request) -> tuple[int, ...]:
        prompt = self.prompt(request, SpeakConfig())
        return tuple(prompt.tokens.tolist()) if prompt else ()

    def source_tokens(self, request: Request) -> Tensor:
        source = request.reference_audio if request.source_audio is None else request.source_audio
        if source is None:
            raise UserError(
                "this model speaks semantic tokens, and no text: give --source-audio, "
                "or join it to a speech LM with tts-core export --llm --flow"
            )
        return self.tokens(source)

    def tokens(self, recording: "Path | Cut") -> Tensor:
        """Returns the semantic tokens of a recording.

        A cut that already stores this model's tokens is not tokenized.
        """
        if not isinstance(recording, Path):
            from tts_core.semantic.cuts import cut_tokens, has_tokens, tokenizer_of

            if has_tokens(recording) and tokenizer_of(recording)[0].is_same(self._spec.tokens):
                return cut_tokens(recording, self._spec.tokens)
        if isinstance(tokenizer := self._tokenizer, UserError):
            raise tokenizer
        return tokenizer(load_recording(recording, tokenizer.sample_rate, MAX_SOURCE_S))

    def prompt(self, request: Request, config: SpeakConfig) -> TokenPrompt | None:
        if stored := stored_prompt(self._spec, request, config):
            return self._stored(stored)
        if (source := request.prompt_audio) is not None:
            audio = load_recording(source, self._spec.mel.sample_rate)
            tokens = self.tokens(source).tolist() if request.prompt_tokens is None else request.prompt_tokens
            return self._prepared(audio, tokens, request.prompt_text, describe_recording(source))
        if request.prompt_text is not None or request.prompt_tokens is not None:
            raise UserError("a prompt needs its audio: give --prompt-audio")
        return None

    def plan(self, request: Request, prompt: TokenPrompt | None, tokens: Tensor, config: SpeakConfig) -> UtterancePlan:
        """Plans the synthesis of `tokens` after the prompt.

        A long sequence is split into slightly overlapping chunks.
        """
        rate_hz = self._spec.tokens.rate_hz
        self._spec.tokens.check(tokens.tolist(), None, "the speech")
        before = self._prompt_tail(prompt.tokens) if prompt else tokens[:0]
        overlap = math.ceil(PaddedTiming.cross_fade_s * rate_hz)
        room, fresh = int(PASS_S * rate_hz) - len(before) - overlap, max(1, len(tokens) - overlap)
        step = math.ceil(fresh / math.ceil(fresh / room))
        plans = [self._chunk_plan(before, tokens[first : first + step + overlap]) for first in range(0, fresh, step)]

        natural_s, (slowest, fastest) = len(tokens) / rate_hz, SPEED_RANGE
        duration_s = natural_s / config.speed if request.duration_s is None else request.duration_s
        if not natural_s / fastest <= duration_s <= natural_s / slowest:
            raise UserError(
                f"this speech takes {natural_s:.1f} s, so its duration must be from {natural_s / fastest:.1f} "
                f"to {natural_s / slowest:.1f} s, not {duration_s}"
            )
        stretch = duration_s / natural_s
        return UtterancePlan(prompt, plans, round(overlap * self._spec.frames_per_token * stretch), stretch)

    @cached_property
    def _tokenizer(self) -> SemanticTokenizer | UserError:
        """Loads the tokenizer on first use.

        An error is cached too, so that every request does not retry the download.
        """
        known = self._spec.tokenizer
        try:
            bundle = read_tokenizer(known) if isinstance(known, str) else known
            tokenizer = load_tokenizer(bundle, self._device)
            self._spec.tokens.check_same(tokenizer.spec, bundle.source)
        except UserError as error:
            return error
        return tokenizer

    def _stored(self, stored: StoredPrompt) -> TokenPrompt:
        name = "the bundle's prompt"
        audio = decode_audio(io.BytesIO(stored.wav), name, self._spec.mel.sample_rate)
        return self._prepared(audio, stored.tokens, stored.text or None, name)

    def _prepared(self, audio: Tensor, known: Sequence[int], transcript: str | None, name: str) -> TokenPrompt:
        """Builds a prompt whose mel has exactly the frames that its tokens span.

        Silence is not trimmed, since the tokens cover all of the audio.
        """
        spec = self._spec
        whole = normalized_prompt(audio, spec, name)
        spec.tokens.check(known, len(audio) / spec.mel.sample_rate, name)
        tokens = torch.tensor(known)
        count = len(self._prompt_tail(tokens))
        first, length = (int(token_frames(n, spec.frames_per_token).sum()) for n in (len(tokens) - count, count))
        frames = torch.arange(first, first + length).clamp(max=len(whole.mel) - 1)
        pitch = pitch_of_mel_frames(whole.audio, spec.mel, len(whole.mel))[frames] if spec.arch.pitch else None
        return TokenPrompt(whole.audio, whole.gain, whole.mel[frames], tokens, transcript, pitch=pitch)

    def _prompt_tail(self, prompt_tokens: Tensor) -> Tensor:
        """Returns the last MAX_PROMPT_S seconds of a prompt's tokens.

        Tokens have a fixed rate, so a prompt can be cut anywhere. Its end is kept, because the new speech continues it.
        """
        return prompt_tokens[-int(MAX_PROMPT_S * self._spec.tokens.rate_hz) :]

    def _chunk_plan(self, before: Tensor, new: Tensor) -> ChunkPlan:
        ids = torch.cat([before, new])
        durations = token_frames(len(ids), self._spec.frames_per_token)
        num_new_frames = max(1, int(durations[len(before) :].sum()))
        if self._spec.arch.pitch:
            phrasing = torch.from_numpy(phrasing_of_one_sentence(len(new)))
            new_text = Text(new[None], torch.tensor([len(new)]), durations[None, len(before) :], phrasing[None])
            return ChunkPlan(ids, num_new_frames, durations, new_text=new_text)
        if self._spec.arch.conditioning == "aligned":
            return ChunkPlan(ids, num_new_frames, durations)
        return ChunkPlan(with_fillers(ids, durations), num_new_frames)


def planner_for(spec: BaseF5Spec, device: torch.device, model: F5 | None = None) -> Planner:
    """Returns the planner for either kind of F5 model. A semantic tokenizer runs on `device`."""
    if isinstance(spec, TokenF5Spec):
        return TokenPlanner(spec, device)
    assert isinstance(spec, F5Spec)
    return TextPlanner(spec, model)
