"""A recipe's own synthesizer, as a model of the speaking pipeline."""

import pkgutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from torch import Generator

from tts_core.base.errors import UserError, first_line
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.spec import stored_reader
from tts_core.infer.request import Request, Result, Synthesizer
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import TEXT, Abilities, Model
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import TextConfig

_PARTS = {"prompt_audio", "prompt_text", "prompt_tokens", "duration_s", "reference_audio", "source_audio"}


@dataclass(frozen=True)
class OutsideModel(Model):
    """The synthesizer is given a request's text, recordings and duration, and no settings."""

    synthesizer: Synthesizer
    own_reader: Reader

    @classmethod
    def of(cls, synthesizer: Synthesizer, bundle: Bundle | None) -> Self:
        """Without a tokenizer in its bundle, the synthesizer is left to normalise its text."""
        has_tokenizer = bundle and "text" in bundle.blueprint.config and "tokens.txt" in bundle.blueprint.files
        return cls(synthesizer, stored_reader(bundle) if bundle and has_tokenizer else Reader(TextConfig()))

    @property
    def abilities(self) -> Abilities:
        return Abilities(TEXT | _PARTS | {"seed"}, self.own_reader)

    @property
    def fingerprint(self) -> str:
        return self.synthesizer.fingerprint

    def cost(self, request: Request) -> float:
        return self.synthesizer.cost(request)

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        return list(self.synthesizer(requests, generators))


def build_synthesizer(class_name: str, bundle: str, device: torch.device) -> Synthesizer:
    """Imports MODULE:CLASS as a script in the working directory would. A bundle itself never names code to run."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        build = pkgutil.resolve_name(class_name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"cannot import {class_name} ({first_line(error)}): give MODULE:CLASS, in its folder"
        ) from error
    if not callable(build):
        raise UserError(f"{class_name} is not a class: give MODULE:CLASS")
    synthesizer: Synthesizer = build(bundle, device)
    return synthesizer
