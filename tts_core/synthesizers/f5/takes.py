"""Who speaks a request, and how freely, in a model with speaker vectors."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from tts_core.data.manifests import speaker_of
from tts_core.infer.request import Request
from tts_core.models.f5.text import ANY_SPEAKER
from tts_core.specs.speakers import Speakers
from tts_core.synthesizers.config import SpeakConfig


class Take(NamedTuple):
    """One reading of a text."""

    speaker: int = ANY_SPEAKER
    variation: float = 0.0
    generator: Generator | None = None

    def noise(self, num_tokens: int) -> Tensor | None:
        return self.variation * torch.randn(num_tokens, generator=self.generator) if self.generator else None


def cast(speakers: Speakers | None, request: Request, config: SpeakConfig) -> tuple[Request, SpeakConfig]:
    """Returns the request and the settings with their speaker and language settled.

    The speaker is the one named, or that of the request's cut, or the default. A prompt takes the default's place if
    there are several, and then no speaker is set.
    """
    if not speakers:
        return request, config
    name, cut = config.speaker, request.reference_audio
    if name is None and cut is not None and not isinstance(cut, Path) and (row := speakers.row_of(speaker_of(cut))):
        name = speakers.names[row - 1]
    if name and not isinstance(request.prompt_audio, Path | None):  # a cutset's requests get prompts unasked
        request = replace(request, prompt_audio=None, prompt_text=None)
    if name is None and (request.prompt_audio is None or len(speakers.names) == 1):
        name = speakers.default
    return request, replace(
        config, speaker=name, language=config.language or speakers.languages.get(name or "") or None
    )


def take_of(speakers: Speakers | None, config: SpeakConfig, generator: Generator | None = None) -> Take:
    """`config` is as `cast` returns it."""
    if not speakers:
        return Take()
    row = speakers.row_of(config.speaker) if config.speaker else ANY_SPEAKER
    return Take(row, config.sampling.settled_variation, generator)
