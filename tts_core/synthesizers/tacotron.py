"""Tacotron as a model of the speaking pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Generator, Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.base.seeds import derive_seed
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.spec import stored_lexicon
from tts_core.data.manifests import speaker_of
from tts_core.infer.request import Request, Result, Status
from tts_core.models.tacotron.model import GeneratedMel, Tacotron, Text
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import autocast, pick_dtype
from tts_core.specs.tacotron import TacotronSpec, load_tacotron
from tts_core.specs.vocoder import default_vocoder
from tts_core.synthesizers.chunks import map_chunks
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import MEL, TEXT, Abilities, Model
from tts_core.synthesizers.vocoding import Vocoding
from tts_core.text.reader import Reader

LIMIT_S, LIMIT_S_PER_BYTE = 2.0, 0.25
"""A chunk may last LIMIT_S plus LIMIT_S_PER_BYTE for each byte of its text: over three times its usual duration."""
_MIN_CHUNKS_AT_ONCE = 8
_STEPS_BEFORE_COMPILING = 5000  # compiling would not pay off for fewer decoder steps


class _Chunk(NamedTuple):
    ids: Tensor
    voice: int
    max_frames: int
    generator: Generator


@dataclass(frozen=True)
class TacotronSynthesizer(Model):
    model: Tacotron
    spec: TacotronSpec
    vocode: Vocoding
    device: torch.device
    own_reader: Reader

    @classmethod
    def load(cls, bundle: Bundle, config: SpeakConfig, device: torch.device) -> Self:
        model, spec = load_tacotron(bundle)
        vocode = Vocoding(config.vocoder or default_vocoder(bundle), spec.mel, device, config.compile)
        if wants_compiling(config.compile, device):
            model.compile_for_inference(_STEPS_BEFORE_COMPILING)
        reader = Reader.of(spec.tokenizer, stored_lexicon(bundle))
        return cls(model.to(device), spec, vocode, device, reader)

    @property
    def abilities(self) -> Abilities:
        return Abilities(TEXT | MEL | {"speaker", "stop_threshold"}, self.own_reader, self.spec.speakers)

    @property
    def fingerprint(self) -> str:
        return self.vocode.fingerprint

    def cost(self, request: Request) -> float:
        return len(request.text)

    def speaker(self, config: SpeakConfig, request: Request) -> str | None:
        name = config.speaker or (None if request.cut is None else speaker_of(request.cut))
        return name if name in self.spec.speakers else next(iter(self.spec.speakers), None)

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        chunks = [self._chunks(config, *pair) for pair in zip(requests, generators, strict=True)]
        spoken = map_chunks(partial(self._generate, config), chunks, _MIN_CHUNKS_AT_ONCE)
        return [self._result(*pair) for pair in zip(requests, spoken, strict=True)]

    def _chunks(self, config: SpeakConfig, request: Request, generator: Generator) -> list[_Chunk]:
        reader, voice = self.reader(config, request), self.spec.voice_of(self.speaker(config, request))
        tokenizer = reader.tokenizer
        assert tokenizer
        seed = int(torch.randint(2**62, (), generator=generator))
        return [
            _Chunk(
                torch.tensor(tokenizer.vocabulary.ids(tokenizer.split(chunk).tokens), dtype=torch.long),
                voice,
                round((LIMIT_S + LIMIT_S_PER_BYTE * len(chunk.encode())) / self.spec.mel.frame_shift_s),
                torch.Generator().manual_seed(derive_seed(seed, number)),
            )
            for number, chunk in enumerate(reader.chunks(request.text, self.spec.chunk_bytes))
        ]

    def _generate(self, config: SpeakConfig, chunks: Sequence[_Chunk]) -> list[GeneratedMel]:
        ids, voices, max_frames, generators = zip(*chunks, strict=True)
        text = (
            pad_sequence(list(ids), batch_first=True),
            torch.tensor([len(each) for each in ids]),
            torch.tensor(voices),
        )
        with autocast(self.device, pick_dtype(config.dtype, self.device)):
            return self.model.generate(
                Text(*(each.to(self.device) for each in text)), max_frames, generators, config.stop_threshold
            )

    def _result(self, request: Request, pieces: Sequence[GeneratedMel]) -> Result:
        rate, companions = self.spec.mel.sample_rate, self.vocode.floor(request)
        mel = torch.cat([piece.mel for piece in pieces]).cpu()  # each piece starts and ends in its own silence
        status: Status = "truncated" if any(piece.ended_by == "limit" for piece in pieces) else "ok"
        return Result(self.vocode(mel), rate, status, companions=companions, arrays={"mel": mel})
