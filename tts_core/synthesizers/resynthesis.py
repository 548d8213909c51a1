"""Recordings through a vocoder or a codec, as a model of the speaking pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import torch
from torch import Generator, Tensor

from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle
from tts_core.infer.request import Request, Result
from tts_core.models.vocoder import Vocoder
from tts_core.pretrained.vocoders import vocoder_for_inference
from tts_core.specs.vocoder import StoredVocoder
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import Abilities, Model
from tts_core.synthesizers.recordings import load_recording

MAX_DURATION_S = 1800.0


@dataclass(frozen=True)
class Resynthesizer(Model):
    transform: Callable[[Tensor], Tensor]
    """The function that maps a waveform [samples] on `device` to one at least as long. The excess is trimmed."""
    sample_rate: int
    device: torch.device
    max_duration_s: float = MAX_DURATION_S
    settings: tuple[str, ...] = ()
    """The fields of `SpeakConfig` that `transform` follows."""

    @classmethod
    def load(cls, bundle: Bundle, config: SpeakConfig, device: torch.device) -> "Resynthesizer":
        vocoder = vocoder_for_inference(StoredVocoder.of(bundle)).to(device)
        return cls(vocoder.resynthesize, vocoder.mel.sample_rate, device)

    @property
    def abilities(self) -> Abilities:
        return Abilities(frozenset(self.settings))

    def cost(self, request: Request) -> float:
        source = request.reference_audio
        if isinstance(source, Path):
            return source.stat().st_size if source.is_file() else 0
        return 0 if source is None else source.duration

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        """Resynthesises the requests one by one, so that padding cannot affect the output."""
        return [self._result(request) for request in requests]

    def _result(self, request: Request) -> Result:
        if request.reference_audio is None:
            raise UserError(
                "this model resynthesises recordings, and speaks no text: give --input a cutset, "
                "or JSONL with reference_audio"
            )
        original = load_recording(request.reference_audio, self.sample_rate, self.max_duration_s).to(self.device)
        companions = {"original": original.cpu(), "griffin-lim": self._griffin_lim.resynthesize(original).cpu()}
        return Result(self.transform(original)[: len(original)].cpu(), self.sample_rate, companions=companions)

    @cached_property
    def _griffin_lim(self) -> Vocoder:
        return Vocoder.griffin_lim(replace(MELS["vocos"], sample_rate=self.sample_rate)).to(self.device)
