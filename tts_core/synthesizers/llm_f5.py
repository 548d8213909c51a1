"""The two-stage synthesizer: a speech LM turns text into semantic tokens, and F5 turns those into audio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Generator

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.infer.request import Request, Result
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_lm.decoder import Decoder, Generated
from tts_core.pretrained.speech_lm import load_network
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import pick_dtype
from tts_core.specs.llm_f5 import flow_of, lm_of
from tts_core.specs.speech_lm import LmSpec
from tts_core.synthesizers.chunks import map_chunks
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.synthesizer import TokenF5Synthesizer
from tts_core.synthesizers.f5.tokens import TokenPrompt
from tts_core.synthesizers.model import TEXT, Abilities, Model, word_of
from tts_core.text.joining import join_texts
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import check_speakable

MIN_SPEECH_S = 0.1
MAX_LM_PROMPT_S = 20.0
_STEPS_BEFORE_COMPILING = 2000  # compiling would not pay off for a shorter job


@dataclass(frozen=True)
class LlmF5Synthesizer(Model):
    decoder: Decoder
    lm: LmSpec
    flow: TokenF5Synthesizer
    own_reader: Reader

    @classmethod
    def load(cls, bundle: Bundle, config: SpeakConfig, device: torch.device) -> Self:
        return cls.of_parts(lm_of(bundle), flow_of(bundle), config, device)

    @classmethod
    def of_parts(cls, lm: Bundle, flow: Bundle, config: SpeakConfig, device: torch.device) -> Self:
        spec, flow_synthesizer = LmSpec.of(lm), TokenF5Synthesizer.load(flow, config, device)
        flow_synthesizer.spec.tokens.check_same(spec.tokens, lm.source)
        network = load_network(lm, spec, pick_dtype(config.dtype, device)).to(device)
        decoder = Decoder(
            network, spec.chat, _STEPS_BEFORE_COMPILING if wants_compiling(config.compile, device) else math.inf
        )
        return cls(decoder, spec, flow_synthesizer, spec.reader(flow_synthesizer.spec.lexicon))

    @cached_property
    def abilities(self) -> Abilities:
        own, prompt = {"lm", "prompt_text"} if self.lm.reads_prompt else {"lm"}, self.flow.spec.default_prompt
        # An LM may end at once on a text unlike those that it was trained on.
        trial_text = (prompt and prompt.text) or word_of(self.lm.chat.tokenizer.get_vocab())
        flow = self.flow.abilities
        return Abilities(flow.reads | TEXT | own, self.own_reader, flow.speakers, trial_text)

    @property
    def fingerprint(self) -> str:
        return self.flow.fingerprint

    def speaker(self, config: SpeakConfig, request: Request) -> str | None:
        return self.flow.speaker(config, request)

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        if requests[0].source_audio is not None:  # voice conversion skips the LM
            return self.flow.speak(config, requests, generators)
        prompts, reader = [self.flow.planner.prompt(each, config) for each in requests], config.reader(self.own_reader)
        chats = [self._chats(request.text, prompt, reader) for request, prompt in zip(requests, prompts, strict=True)]
        generated = self._generate(chats, generators, config.lm)
        fewest = MIN_SPEECH_S * self.lm.tokens.rate_hz
        if any(each.ended and len(each.tokens) < fewest for own in generated for each in own):
            raise UserError("the LM ended at once, with no speech: try another --seed, or another prompt")
        tokens = [torch.cat([each.tokens for each in own]) for own in generated]
        results = self.flow.speak_tokens(config, requests, prompts, tokens, generators)
        return [
            result if all(each.ended for each in own) else replace(result, status="truncated")
            for result, own in zip(results, generated, strict=True)
        ]

    def _chats(self, text: str, prompt: TokenPrompt | None, reader: Reader) -> list[list[int]]:
        """Returns the LM's input ids for each chunk of the text.

        The LM sees the prompt only if it has a transcript and is short enough to be given whole.
        """
        before, tokens = "", []
        longest = MAX_LM_PROMPT_S * self.lm.tokens.rate_hz
        if self.lm.reads_prompt and prompt and prompt.transcript and len(prompt.tokens) <= longest:
            try:
                check_speakable(prompt.transcript)
                before, tokens = reader.normalized(prompt.transcript), prompt.tokens.tolist()
            except UserError as error:
                raise UserError(f"in the prompt's transcript: {error}") from error
        texts = [join_texts(before, chunk) for chunk in reader.chunks(text, self.lm.chunk_bytes)]
        if reader.tokenizer:
            texts = ["".join(reader.tokenizer.fit(each, by_word=False).tokens) for each in texts]
        return [self.lm.chat.ids(each, tokens) for each in texts]

    def _generate(
        self, chats: list[list[list[int]]], generators: Sequence[Generator], sampling: LmSampling
    ) -> list[list[Generated]]:
        """Samples semantic tokens for each chunk of each request."""
        sampling = self.lm.sampling(sampling)

        def generate(rows: Sequence[tuple[list[int], Generator]]) -> list[Generated]:
            return self.decoder.generate([ids for ids, _ in rows], [source for _, source in rows], sampling)

        rows = [[(ids, generator) for ids in own] for own, generator in zip(chats, generators, strict=True)]
        return map_chunks(generate, rows)
