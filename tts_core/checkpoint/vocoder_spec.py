"""A vocoder's architecture and mel, to and from bundles."""

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple

import torch
from torch import nn

from tts_core.audio.mel import MelConfig
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.weights import Weights, check_weights
from tts_core.errors import UserError, first_line
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.vocos import VocosArchitecture

Architecture = VocosArchitecture | BigVGANArchitecture
_VARIANTS: dict[str, type[Architecture]] = {"vocos": VocosArchitecture, "bigvgan": BigVGANArchitecture}


@dataclass(frozen=True)
class VocoderSpec:
    arch: Architecture
    mel: MelConfig

    def blueprint(self) -> Blueprint:
        variant = next(name for name, kind in _VARIANTS.items() if isinstance(self.arch, kind))
        architecture = json.loads(json.dumps(asdict(self.arch)))  # with lists for tuples, as it will be read back
        config = {"kind": "vocoder", "variant": variant, "architecture": architecture, "mel": asdict(self.mel)}
        return Blueprint(config, {})


class StoredVocoder(NamedTuple):
    spec: VocoderSpec
    weights: Weights
    source: str

    @classmethod
    def of(cls, bundle: Bundle) -> "StoredVocoder":
        config = bundle.blueprint.config
        if config.get("kind") != "vocoder":
            raise UserError(f"{bundle.source} holds a model of kind {config.get('kind')}, where a vocoder is needed")
        try:
            spec = VocoderSpec(_VARIANTS[config["variant"]](**config["architecture"]), MelConfig(**config["mel"]))
        except (KeyError, TypeError) as error:
            raise UserError(f"the config of {bundle.source} is damaged ({error!r}): export it again") from error
        return cls(spec, bundle.weights, bundle.source)

    def generator(self) -> nn.Module:
        """With its weights. They are checked first, so that a wrong size in a config allocates nothing."""
        arch, mel = self.spec.arch, self.spec.mel
        try:
            if isinstance(arch, VocosArchitecture) and arch.num_layers > len(self.weights):
                raise ValueError(f"it has {arch.num_layers} layers")
            with torch.device("meta"):
                check_weights(arch.build(mel), self.weights, self.source)
            arch.context_frames(mel)
        except (TypeError, ValueError, ArithmeticError, RuntimeError) as error:
            raise UserError(f"the config of {self.source} describes no such vocoder ({first_line(error)})") from error
        generator = arch.build(mel)
        generator.load_state_dict(self.weights)
        return generator
