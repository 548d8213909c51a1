"""The two-stage synthesizer: a speech LM turns text into semantic tokens, and F5 turns those into audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Generator

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.infer.request import Request, Result
from tts_core.models.speech_lm.decoder import Decoder, Generated
from tts_core.pretrained.speech_lm import load_network
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import pick_dtype
from tts_core.specs.speech_lm import LmSpec
from tts_core.synthesizers.chunks import map_chunks
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.tokens import TokenF5Synthesizer, TokenPrompt
from tts_core.synthesizers.scripts import ScriptSpeaker
from tts_core.text.joining import join_texts
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import check_speakable

MIN_SPEECH_S = 0.1
MAX_LM_PROMPT_S = 20.0
_MIN_CHUNKS_AT_ONCE = 4
_STEPS_BEFORE_COMPILING = 2000  # compiling would not pay off for a shorter job


@dataclass(frozen=True)
class LlmF5Synthesizer:
    decoder: Decoder
    lm: LmSpec
    flow: TokenF5Synthesizer
    config: SpeakConfig
    lm_digest: str
    own_reader: Reader

    @classmethod
    def load(
        cls, lm: Bundle, flow: Bundle, config: SpeakConfig, device: torch.device, resumable: bool = True
    ) -> "LlmF5Synthesizer":
        spec, flow_synthesizer = LmSpec.of(lm), TokenF5Synthesizer.load(flow, config, device, resumable)
        flow_synthesizer.spec.tokens.check_same(spec.tokens, lm.source)
        network = load_network(lm, spec, pick_dtype(config.dtype, device)).to(device)
        decoder = Decoder(
            network, spec.chat, _STEPS_BEFORE_COMPILING if wants_compiling(config.compile, device) else math.inf
        )
        reader = Reader(spec.text, lexicon=flow_synthesizer.spec.lexicon)
        return cls(decoder, spec, flow_synthesizer, config, lm.digest() if resumable else "", reader)

    @property
    def fingerprint(self) -> str:
        return f"{self.lm_digest} {self.config.fingerprint('lm')} {self._flow.fingerprint}"

    def reads(self, request: Request) -> set[str]:
        own = {"lm", "prompt_text"} if self.lm.reads_prompt else {"lm"}
        return self.flow.reads(request) | (own if request.source_audio is None else set())

    def cost(self, request: Request) -> float:
        return len(request.text) + len(request.prompt_text or "")

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        """Synthesizes a batch. Voice conversion requests skip the LM, and go straight to the flow model."""
        results: dict[int, Result] = {}
        for converts, make in ((True, self._flow), (False, self._speak)):
            if share := [n for n, each in enumerate(requests) if (each.source_audio is not None) == converts]:
                made = make([requests[n] for n in share], [generators[n] for n in share])
                results.update(zip(share, made, strict=True))
        return [results[number] for number in range(len(requests))]

    @property
    def _flow(self) -> TokenF5Synthesizer:
        """Returns the flow synthesizer with this object's `config`, which may have been replaced in a copy."""
        return replace(self.flow, config=self.config)

    @property
    def reader(self) -> Reader:
        return self.config.reader(self.own_reader)

    def _speak(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        return ScriptSpeaker(self._speak_plain, self.config, self.reader)(requests, generators)

    def _speak_plain(
        self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]
    ) -> list[Result]:
        flow = replace(self.flow, config=config)
        prompts = [flow.prompt(request) for request in requests]
        chats = [self._chats(request, prompt) for request, prompt in zip(requests, prompts, strict=True)]
        generated = self._generate(chats, generators)
        fewest = MIN_SPEECH_S * self.lm.tokens.rate_hz
        if any(each.ended and len(each.tokens) < fewest for own in generated for each in own):
            raise UserError("the LM ended at once, with no speech: try another --seed, or another prompt")
        tokens = [torch.cat([each.tokens for each in own]) for own in generated]
        return [
            result if all(each.ended for each in own) else replace(result, status="truncated")
            for result, own in zip(flow.speak(requests, prompts, tokens, generators), generated, strict=True)
        ]

    def _chats(self, request: Request, prompt: TokenPrompt | None) -> list[list[int]]:
        """Returns the LM's input ids for each chunk of the text.

        The LM sees the prompt only if it has a transcript and is short enough to be given whole.
        """
        reader = self.reader
        text = reader.read(request.text)
        self.lm.chat.check(text)
        before, tokens = "", []
        longest = MAX_LM_PROMPT_S * self.lm.tokens.rate_hz
        if self.lm.reads_prompt and prompt and prompt.transcript and len(prompt.tokens) <= longest:
            try:
                check_speakable(prompt.transcript)
                before, tokens = reader.normalized(prompt.transcript), prompt.tokens.tolist()
                self.lm.chat.check(before)
            except UserError as error:
                raise UserError(f"in the prompt's transcript: {error}") from error
        return [
            self.lm.chat.ids(join_texts(before, chunk), tokens) for chunk in reader.chunks(text, self.lm.chunk_bytes)
        ]

    def _generate(self, chats: list[list[list[int]]], generators: Sequence[Generator]) -> list[list[Generated]]:
        """Samples semantic tokens for each chunk of each request."""
        sampling = self.config.lm
        sampling = replace(sampling, repetition_penalty=sampling.repetition_penalty or self.lm.repetition_penalty)

        def generate(rows: Sequence[tuple[list[int], Generator]]) -> list[Generated]:
            return self.decoder.generate([ids for ids, _ in rows], [source for _, source in rows], sampling)

        rows = [[(ids, generator) for ids in own] for own, generator in zip(chats, generators, strict=True)]
        return map_chunks(generate, rows, _MIN_CHUNKS_AT_ONCE)
