"""A vocoder's architecture and mel, to and from bundles."""

import json
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from torch import nn

from tts_core.audio.config import MelConfig
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import nested_bundle, nested_files, reading
from tts_core.checkpoint.weights import Weights, build_with_weights
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.models.vocos import VocosArchitecture

GRIFFIN_LIM, MEL_FIT = "griffin-lim", "mel-fit"
VOCODER_FOLDER = "vocoder"
"""Where a bundle holds its own vocoder, which its config then names."""
Architecture = VocosArchitecture | BigVGANArchitecture | GuidedFitArchitecture
_VARIANTS: dict[str, type[Architecture]] = {
    "vocos": VocosArchitecture,
    "bigvgan": BigVGANArchitecture,
    "guided-fit": GuidedFitArchitecture,
}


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
            if not isinstance(arch, BigVGANArchitecture) and arch.num_layers > len(self.weights):
                raise ValueError(f"it has {arch.num_layers} layers")
            arch.context_frames(mel)  # raises for some configs that would still build
            return arch.build(mel)

        return build_with_weights(self.weights, build, "such vocoder", self.source)


def with_own_vocoder(bundle: Bundle, vocoder: StoredVocoder) -> Bundle:
    """Returns the acoustic model's `bundle` with `vocoder` inside it, as its default."""
    files = nested_files(VOCODER_FOLDER, Bundle(vocoder.spec.blueprint(), vocoder.weights))
    config = bundle.blueprint.config | {"vocoder": VOCODER_FOLDER}
    return replace(bundle, blueprint=Blueprint(config, bundle.blueprint.files | files))


def default_vocoder(bundle: Bundle) -> StoredVocoder | str:
    """Returns the vocoder that an acoustic model's bundle holds, or else the name of the one that it speaks through."""
    name = bundle.blueprint.config["vocoder"]
    if name != VOCODER_FOLDER:
        return name
    with reading(bundle, bundle.blueprint.config["kind"]):
        return StoredVocoder.of(nested_bundle(bundle, name))


def inherited_vocoder(bundle: Bundle) -> str:
    """Returns the vocoder's name for a model made from `bundle`. One inside it is for that voice alone."""
    name = bundle.blueprint.config["vocoder"]
    return MEL_FIT if name == VOCODER_FOLDER else name
