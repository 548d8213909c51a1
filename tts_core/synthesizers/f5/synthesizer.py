"""F5 as a model of the speaking pipeline."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Generator, Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.audio.edit import cross_fade
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import build_with_weights
from tts_core.infer.request import Request, Result, Word
from tts_core.models.f5.architecture import ANY_SPEAKER
from tts_core.models.f5.flow import F5
from tts_core.models.f5.text import Text
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import autocast, pick_dtype
from tts_core.specs.f5 import BaseF5Spec, TokenF5Spec, f5_spec_of
from tts_core.specs.vocoder import default_vocoder
from tts_core.synthesizers.chunks import map_chunks
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.planner import Planner, TextPlanner, UtterancePlan
from tts_core.synthesizers.f5.takes import speaker_name, with_speaker
from tts_core.synthesizers.f5.timing import ChunkPlan, Prompt, on_device_of
from tts_core.synthesizers.f5.tokens import TokenPlanner, TokenPrompt, planner_for
from tts_core.synthesizers.model import MEL, TEXT, Abilities, Model
from tts_core.synthesizers.vocoding import Vocoding
from tts_core.text.reader import Reader

READS = MEL | {"speed", "duration_s", "default_prompt", "prompt_audio", "sampling"}
"""What an F5 model reads, whether of text or of semantic tokens."""


class Pass(NamedTuple):
    prompt: Prompt | None
    plan: ChunkPlan
    generator: Generator
    pitch: Tensor | None = None
    """Of the new speech, [frames], for a model with pitch."""


class Infill(NamedTuple):
    """A mel with gaps to fill. Speaking after a prompt is the case of one gap at the end."""

    mel: Tensor
    """[frames, mels]"""
    known: Tensor
    """[frames]. It is False in the gaps."""
    ids: Tensor
    durations: Tensor | None
    pitch: Tensor | None
    generator: Generator
    speaker: int = ANY_SPEAKER


@dataclass(frozen=True)
class F5Synthesizer(Model):
    model: F5
    spec: BaseF5Spec
    planner: Planner
    vocode: Vocoding
    config: SpeakConfig
    device: torch.device

    def __post_init__(self) -> None:
        self.spec.check_sampling(self.config.sampling)

    @classmethod
    def load(cls, bundle: Bundle, config: SpeakConfig, device: torch.device) -> Self:
        spec = f5_spec_of(bundle)
        vocode = Vocoding(config.vocoder or default_vocoder(bundle), spec.mel, device, config.compile)
        model = build_with_weights(bundle.weights, lambda: F5(spec.arch), "F5", bundle.source).eval().to(device)
        if wants_compiling(config.compile, device):
            model.compile_for_sampling(device, pick_dtype(config.dtype, device))
        return cls(model, spec, planner_for(spec, device, model), vocode, config, device)

    @property
    def abilities(self) -> Abilities:
        speakers, arch = self.spec.speaker_names, self.spec.arch
        has = {"speaker": speakers, "pitch": arch.pitch, "pitch_range": arch.pitch}
        optional = {name for name, does in (has | {"emphasis": arch.conditioning == "aligned"}).items() if does}
        reader = self.planner.reader if isinstance(self.planner, TextPlanner) else None
        return Abilities(READS | TEXT | {"prompt_text"} | optional, reader, speakers)

    @property
    def fingerprint(self) -> str:
        return self.vocode.fingerprint

    def reader(self, config: SpeakConfig, request: Request) -> Reader:
        return super().reader(with_speaker(self.spec.speakers, request, config)[1], request)

    def speaker(self, config: SpeakConfig, request: Request) -> str | None:
        return speaker_name(self.spec, request, config)

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        utterances = [self.planner(request, config, rng) for request, rng in zip(requests, generators, strict=True)]
        return replace(self, config=config).synthesize(requests, utterances, generators)

    def synthesize(
        self, requests: Sequence[Request], utterances: Sequence[UtterancePlan], generators: Sequence[Generator]
    ) -> list[Result]:
        passes = [
            self.passes(utterance, generator) for utterance, generator in zip(utterances, generators, strict=True)
        ]
        mels = map_chunks(lambda batch: deque(self.trajectories(batch), maxlen=1).pop(), passes)
        return [self._result(*each) for each in zip(requests, utterances, passes, mels, strict=True)]

    def passes(self, utterance: UtterancePlan, generator: Generator) -> list[Pass]:
        prompt = utterance.prompt
        return [Pass(prompt, plan, generator, self._predicted_pitch(utterance, plan)) for plan in utterance.plans]

    def trajectories(self, passes: Sequence[Pass]) -> Iterator[list[Tensor]]:
        """Yields each pass's generated mel [frames, mels], without its prompt, at every time step of the ODE solver."""
        for mels in self.infill([self._after_prompt(each) for each in passes]):
            yield [mel[-each.plan.num_new_frames :] for mel, each in zip(mels, passes, strict=True)]

    def infill(self, items: Sequence[Infill]) -> Iterator[list[Tensor]]:
        """Yields each item's whole mel [frames, mels] at every time step of the ODE solver."""
        mels, known, ids = ([getattr(each, name) for each in items] for name in ("mel", "known", "ids"))
        noise = [torch.randn(each.mel.shape, generator=each.generator) for each in items]
        durations = [each.durations for each in items if each.durations is not None]
        text = Text(self._padded(ids), self._lengths(ids), self._padded(durations) if durations else None)
        if self.spec.speakers:
            text = text._replace(speaker=torch.tensor([each.speaker for each in items], device=self.device))
        pitches = [each.pitch for each in items if each.pitch is not None]
        states = self.model.trajectory(
            self._padded(noise), self._padded(mels), self._padded(known), self._lengths(mels), text,
            self.config.sampling.with_defaults(self.spec.sampling), self._padded(pitches) if pitches else None,
        )  # fmt: skip
        with autocast(self.device, pick_dtype(self.config.dtype, self.device)):
            for state in states:
                yield [mel[: len(each.mel)] for mel, each in zip(state, items, strict=True)]

    def _after_prompt(self, each: Pass) -> Infill:
        prompt = each.prompt.mel if each.prompt else torch.zeros(0, self.spec.mel.num_mels)
        mel = F.pad(prompt, (0, 0, 0, each.plan.num_new_frames))
        pitch = None if each.pitch is None else _with_prompt(each.prompt, each.pitch)
        known = torch.arange(len(mel)) < len(prompt)
        return Infill(mel, known, each.plan.ids, each.plan.durations, pitch, each.generator, each.plan.take.speaker)

    def _predicted_pitch(self, utterance: UtterancePlan, plan: ChunkPlan) -> Tensor | None:
        if not ((intonation := self.model.intonation) and plan.new_text):
            return None
        text, noise = on_device_of(intonation, plan.new_text), plan.take.noise(int(plan.new_text.lengths))
        level, spread = intonation.range_for(text, utterance.prompt.pitch if utterance.prompt else None)
        return intonation.predict_around(
            level + self.config.pitch, spread, text, plan.num_new_frames, noise, utterance.pitch_range
        )

    def _result(self, request: Request, utterance: UtterancePlan, passes: list[Pass], mels: list[Tensor]) -> Result:
        mel, mels = self.spec.mel, [_stretched(each, utterance.stretch) for each in mels]
        audio, starts = cross_fade([self.vocode(each) for each in mels], utterance.overlap_frames * mel.hop_length)
        words = [
            Word(text, *(round((start + frame * mel.hop_length) / mel.sample_rate, 3) for frame in frames))
            for plan, start in zip(utterance.plans, starts, strict=True)
            for text, *frames in plan.words
        ]
        companions = self.vocode.floor(request)
        if utterance.prompt:
            audio, companions["prompt"] = audio / utterance.prompt.gain, utterance.prompt.audio
        arrays = {"mel": _joined(mels, utterance.overlap_frames)}
        if pitches := [each.pitch for each in passes if each.pitch is not None]:
            arrays["pitch"] = _joined(pitches, utterance.overlap_frames)
        return Result(audio, mel.sample_rate, words=words, companions=companions, arrays=arrays)

    def _padded(self, items: list[Tensor]) -> Tensor:
        return pad_sequence(items, batch_first=True).to(self.device)

    def _lengths(self, items: list[Tensor]) -> Tensor:
        return torch.tensor([len(item) for item in items], device=self.device)


@dataclass(frozen=True)
class TokenF5Synthesizer(F5Synthesizer):
    spec: TokenF5Spec
    planner: TokenPlanner

    @property
    def abilities(self) -> Abilities:
        speakers = self.spec.speaker_names
        optional = {name for name, does in {"speaker": speakers, "pitch": self.spec.arch.pitch}.items() if does}
        return Abilities(READS | {"source_audio", "prompt_tokens"} | optional, speakers=speakers)

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        """Synthesizes the semantic tokens of each request's source recording, or else of its reference recording."""
        tokens = [self.planner.source_tokens(request) for request in requests]
        prompts = [self.planner.prompt(request, config) for request in requests]
        return self.speak_tokens(config, requests, prompts, tokens, generators)

    def speak_tokens(
        self,
        config: SpeakConfig,
        requests: Sequence[Request],
        prompts: Sequence[TokenPrompt | None],
        tokens: Sequence[Tensor],
        generators: Sequence[Generator],
    ) -> list[Result]:
        """Synthesizes each request from its prompt and `tokens`, the semantic tokens of its new speech."""
        utterances = [self.planner.plan(*each, config) for each in zip(requests, prompts, tokens, strict=True)]
        results = zip(replace(self, config=config).synthesize(requests, utterances, generators), tokens, strict=True)
        return [replace(result, arrays={**result.arrays, "tokens": own}) for result, own in results]


def _with_prompt(prompt: Prompt | None, pitch: Tensor) -> Tensor:
    return torch.cat([prompt.pitch, pitch]) if prompt and prompt.pitch is not None else pitch


def _joined(chunks: list[Tensor], overlap_frames: int) -> Tensor:
    return torch.cat([chunks[0], *(each[overlap_frames:] for each in chunks[1:])]).cpu()


def _stretched(mel: Tensor, factor: float) -> Tensor:
    if factor == 1:
        return mel
    return F.interpolate(mel.T[None], max(1, round(len(mel) * factor)), mode="linear")[0].T
