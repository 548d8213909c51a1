"""Who speaks a request in an F5 model, by a speaker vector or by a stored prompt, and how freely."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from tts_core.data.manifests import speaker_of
from tts_core.infer.request import Request
from tts_core.models.f5.architecture import ANY_SPEAKER
from tts_core.specs.f5 import BaseF5Spec, StoredPrompt
from tts_core.specs.speakers import Speakers
from tts_core.synthesizers.config import SpeakConfig


class Take(NamedTuple):
    """One reading of a text."""

    speaker: int = ANY_SPEAKER
    variation: float = 0.0
    generator: Generator | None = None

    def noise(self, num_tokens: int) -> Tensor | None:
        return self.variation * torch.randn(num_tokens, generator=self.generator) if self.generator else None


def with_speaker(speakers: Speakers | None, request: Request, config: SpeakConfig) -> tuple[Request, SpeakConfig]:
    """Returns the request and the settings with their speaker and language settled, for a model with speaker vectors.

    The speaker is the one named, or that of the request's cut, or the default. A prompt takes the default's place if
    there are several, and then no speaker is set.
    """
    if not speakers:
        return request, config
    name = config.speaker
    if name is None and request.cut is not None and (row := speakers.row_of(speaker_of(request.cut))):
        name = speakers.names[row - 1]
    if name and not request.has_own_prompt:
        request = request.without_prompt()
    if name is None and (request.prompt_audio is None or len(speakers.names) == 1):
        name = speakers.default
    return request, replace(
        config, speaker=name, language=config.language or speakers.languages.get(name or "") or None
    )


def take_of(speakers: Speakers | None, config: SpeakConfig, generator: Generator | None = None, seed: int = 0) -> Take:
    """`config` is as `with_speaker` returns it. `seed` is the user's, from which that of the generator is derived."""
    if not speakers:
        return Take()
    row = speakers.row_of(config.speaker) if config.speaker else ANY_SPEAKER
    return Take(row, config.sampling.variation_for(seed), generator)


def stored_prompt(spec: BaseF5Spec, request: Request, config: SpeakConfig) -> StoredPrompt | None:
    """Returns the bundle's prompt that the request is spoken after, or None if it has another, or none.

    A name counts for more than the prompt that a cutset gave, and for less than the user's own.
    """
    named = spec.named_prompts
    if request.has_own_prompt:
        return None
    if config.speaker in named:
        return named[config.speaker]
    if request.prompt_audio is not None or not config.default_prompt:
        return None
    return spec.default_prompt if request.cut is None else named.get(speaker_of(request.cut) or "", spec.default_prompt)


def speaker_name(spec: BaseF5Spec, request: Request, config: SpeakConfig) -> str | None:
    if spec.speakers:
        return with_speaker(spec.speakers, request, config)[1].speaker
    return stored.speaker if (stored := stored_prompt(spec, request, config)) else None
