"""A vocoder's architecture and mel, to and from bundles."""

import json
from dataclasses import asdict, dataclass
from typing import NamedTuple

from torch import nn

from tts_core.audio.config import MelConfig
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading
from tts_core.checkpoint.weights import Weights, build_with_weights
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.vocos import VocosArchitecture

GRIFFIN_LIM = "griffin-lim"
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
        with reading(bundle, "vocoder"):
            spec = VocoderSpec(_VARIANTS[config["variant"]](**config["architecture"]), MelConfig(**config["mel"]))
        return cls(spec, bundle.weights, bundle.source)

    def generator(self) -> nn.Module:
        arch, mel = self.spec.arch, self.spec.mel

        def build() -> nn.Module:
            if isinstance(arch, VocosArchitecture) and arch.num_layers > len(self.weights):
                raise ValueError(f"it has {arch.num_layers} layers")
            arch.context_frames(mel)  # raises for some configs that would still build
            return arch.build(mel)

        return build_with_weights(self.weights, build, "such vocoder", self.source)
