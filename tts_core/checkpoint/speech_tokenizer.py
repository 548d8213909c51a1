"""SpeechTokenizer models: to and from bundles, and from upstream's files."""

import json
import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

import torch

from tts_core.checkpoint.bundle import CONFIG, Blueprint, Bundle, read_bundle
from tts_core.checkpoint.spec import reading
from tts_core.checkpoint.store import Checkpoint, blueprint_of, load_checkpoint
from tts_core.checkpoint.weights import Weights, built_with
from tts_core.errors import UserError, first_line
from tts_core.files import read_text
from tts_core.hub import find_file, names_a_folder
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.model import SpeechTokenizer

KIND = "speech_tokenizer"
_CODEBOOK = "quantizer.vq.layers.{}._codebook.{}"
_CODEBOOK_PARTS = {"codebooks": "embed", "sums": "embed_avg", "counts": "cluster_size"}
_RENAMES = (
    (r"^(encoder|decoder)\.model\.", r"\1."),
    (r"\.(conv\.conv|convtr\.convtr)\.", "."),
    (r"\.weight_g$", ".parametrizations.weight.original0"),
    (r"\.weight_v$", ".parametrizations.weight.original1"),
)


class PretrainedCodec(NamedTuple):
    model: SpeechTokenizer
    discriminators: Weights | None
    """Where the source is a training checkpoint."""


def codec_blueprint(arch: CodecArchitecture) -> Blueprint:
    # A replaced code jumps, so its mean over time would lie between two unrelated places.
    architecture = {**asdict(arch), "strides": list(arch.strides)}
    return Blueprint({"kind": KIND, "architecture": architecture, "not_averaged": ["quantizer."]}, {})


def codec_architecture(bundle: Bundle) -> CodecArchitecture:
    with reading(bundle, KIND):
        return _architecture(bundle.blueprint.config["architecture"], f"the config of {bundle.source}")


def codec_of(bundle: Bundle) -> SpeechTokenizer:
    return _model(codec_architecture(bundle), bundle.weights, bundle.source)


def ready_codec(bundle: Bundle) -> SpeechTokenizer:
    """For inference."""
    model = codec_of(bundle).eval().requires_grad_(False)
    if not model.quantizer.started:
        raise UserError(f"{bundle.source} has no codebooks yet: train it for longer, past --unquantized-steps")
    return model


def read_codec(name: str, config: str | None = None) -> PretrainedCodec:
    """From the path or hub name of a bundle, a checkpoint of ours, or upstream's weights or trainer file.

    Upstream's files need `config`, which is by default the config.json beside them.
    """
    path = Path(name)
    if (path / "SpeechTokenizer.pt").is_file():  # the folder of upstream's release
        return read_codec(str(path / "SpeechTokenizer.pt"), config)
    if names_a_folder(path):
        return PretrainedCodec(codec_of(read_bundle(name)), None)
    content = load_checkpoint(find_file(name))
    if "blueprint" in content:
        bundle = Bundle(blueprint_of(content, path), content["model"], name)
        return PretrainedCodec(codec_of(bundle), content.get("discriminator"))
    if not _is_upstreams(content):
        raise UserError(f"{name} holds neither SpeechTokenizer's weights nor its trainer's state")
    arch = _upstream_architecture(config or str(path.with_name(CONFIG)))
    model = _model(arch, _our_names(content.get("generator", content), arch, name), name)
    families = content.get("discriminators", {})
    discriminators = {f"{family}.{key}": each for family in families for key, each in families[family].items()}
    return PretrainedCodec(model, discriminators or None)


def is_codec_file(name: str) -> bool:
    """Whether `name` is a SpeechTokenizer checkpoint, ours or upstream's."""
    try:
        content = load_checkpoint(find_file(name), lazy=True)
    except UserError:
        return False
    return _is_upstreams(content) or content.get("blueprint", {}).get("config", {}).get("kind") == KIND


def _is_upstreams(content: Checkpoint) -> bool:
    weights = content.get("generator", content)
    return isinstance(weights, dict) and _CODEBOOK.format(0, "embed") in weights


def _upstream_architecture(name: str) -> CodecArchitecture:
    try:
        path = find_file(name)
    except UserError as error:
        raise UserError(f"{error}: put the model's config.json beside its weights, or name it with --config") from error
    try:
        return _architecture(json.loads(read_text(path)), name)
    except ValueError as error:
        raise UserError(f"{name} is not JSON ({first_line(error)})") from error


def _architecture(config: Any, source: str) -> CodecArchitecture:
    names = [field.name for field in fields(CodecArchitecture)]
    if missing := [name for name in names if not isinstance(config, dict) or name not in config]:
        raise UserError(f"{source} has no {missing[0]}, so it does not describe a SpeechTokenizer")
    values = {name: config[name] for name in names}
    try:
        values["strides"] = tuple(values["strides"])
        return CodecArchitecture(**values)
    except (TypeError, UserError) as error:
        raise UserError(f"{source}: {error}") from error


def _our_names(stored: Weights, arch: CodecArchitecture, source: str) -> Weights:
    weights = {}
    for key, weight in stored.items():
        if not key.startswith("quantizer."):
            for pattern, replacement in _RENAMES:
                key = re.sub(pattern, replacement, key)
            weights[key] = weight
    layers = range(sum(key.endswith("_codebook.embed") for key in stored))
    try:
        for ours, theirs in _CODEBOOK_PARTS.items():
            weights[f"quantizer.{ours}"] = torch.stack([stored[_CODEBOOK.format(layer, theirs)] for layer in layers])
        started = all(stored[_CODEBOOK.format(layer, "inited")] for layer in layers)
    except KeyError as error:
        raise UserError(f"{source} does not fit the model: {error.args[0]} is missing") from error
    with torch.device("meta"):
        gathered = SpeechTokenizer(arch).quantizer.gathered
    weights["quantizer.gathered"] = torch.zeros(()).expand(gathered.shape)
    weights["quantizer.num_gathered"] = torch.tensor(len(gathered) if started else 0)
    return weights


def _model(arch: CodecArchitecture, weights: Weights, source: str) -> SpeechTokenizer:
    return built_with(weights, lambda: SpeechTokenizer(arch), "SpeechTokenizer", source)
