"""SpeechTokenizer, to and from bundles. The codes of its first RVQ layer serve as semantic tokens."""

from dataclasses import asdict, fields
from typing import Any

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading
from tts_core.checkpoint.weights import Weights, build_with_weights
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.model import SpeechTokenizer

KIND = "speech_tokenizer"


def codec_blueprint(arch: CodecArchitecture) -> Blueprint:
    # Codebooks are not averaged: a dead code is re-initialised, so its mean over time would mix unrelated vectors.
    architecture = {**asdict(arch), "strides": list(arch.strides)}
    return Blueprint({"kind": KIND, "architecture": architecture, "not_averaged": ["quantizer."]}, {})


def codec_architecture(bundle: Bundle) -> CodecArchitecture:
    with reading(bundle, KIND):
        return parse_architecture(bundle.blueprint.config["architecture"], f"the config of {bundle.source}")


def codec_of(bundle: Bundle) -> SpeechTokenizer:
    return build_codec(codec_architecture(bundle), bundle.weights, bundle.source)


def codec_for_inference(bundle: Bundle) -> SpeechTokenizer:
    """Builds the codec in eval mode, and checks that its codebooks are initialised."""
    model = codec_of(bundle).eval().requires_grad_(False)
    if not model.quantizer.started:
        raise UserError(f"{bundle.source} has no codebooks yet: train it for longer, past --unquantized-steps")
    return model


def parse_architecture(config: Any, source: str) -> CodecArchitecture:
    names = [field.name for field in fields(CodecArchitecture)]
    if missing := [name for name in names if not isinstance(config, dict) or name not in config]:
        raise UserError(f"{source} has no {missing[0]}, so it does not describe a SpeechTokenizer")
    values = {name: config[name] for name in names}
    try:
        values["strides"] = tuple(values["strides"])
        return CodecArchitecture(**values)
    except (TypeError, UserError) as error:
        raise UserError(f"{source}: {error}") from error


def build_codec(arch: CodecArchitecture, weights: Weights, source: str) -> SpeechTokenizer:
    return build_with_weights(weights, lambda: SpeechTokenizer(arch), "SpeechTokenizer", source)
