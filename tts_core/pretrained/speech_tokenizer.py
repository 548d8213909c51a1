"""Loading a pretrained SpeechTokenizer from a bundle, a tts-core checkpoint or the original project's files."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import torch

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text
from tts_core.base.hub import find_file, find_folder, is_hub_name, names_a_folder
from tts_core.checkpoint.bundle import CONFIG, Bundle, read_bundle
from tts_core.checkpoint.store import Checkpoint, blueprint_of, load_checkpoint
from tts_core.checkpoint.weights import Weights
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.models.speech_tokenizer.model import SpeechTokenizer
from tts_core.semantic.speech_tokenizer import (
    KIND,
    build_codec,
    codec_of,
    parse_architecture,
)

_RELEASED_WEIGHTS = "SpeechTokenizer.pt"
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
    """The discriminators' weights, if the source is a training checkpoint."""


def read_codec(name: str, config: str | None = None) -> PretrainedCodec:
    """Reads a bundle, a tts-core checkpoint, or upstream's weights or trainer checkpoint, by path or hub name.

    Upstream's files need `config`, which is by default the config.json beside them.
    """
    path = Path(name := _weights_in(name))
    if names_a_folder(path):
        return PretrainedCodec(codec_of(read_bundle(name)), None)
    content = load_checkpoint(find_file(name))
    if "blueprint" in content:
        bundle = Bundle(blueprint_of(content, path), content["model"], name)
        return PretrainedCodec(codec_of(bundle), content.get("discriminator"))
    if not _is_upstreams(content):
        raise UserError(f"{name} holds neither SpeechTokenizer's weights nor its trainer's state")
    arch = _upstream_architecture(config or str(path.with_name(CONFIG)))
    model = build_codec(arch, _our_names(content.get("generator", content), arch, name), name)
    families = content.get("discriminators", {})
    discriminators = {f"{family}.{key}": each for family in families for key, each in families[family].items()}
    return PretrainedCodec(model, discriminators or None)


def is_codec_file(name: str) -> bool:
    """Returns whether `name` is a SpeechTokenizer checkpoint, from tts-core or upstream, or upstream's folder."""
    try:
        content = load_checkpoint(find_file(_weights_in(name)), lazy=True)
    except UserError:
        return False
    return _is_upstreams(content) or content.get("blueprint", {}).get("config", {}).get("kind") == KIND


def _weights_in(name: str) -> str:
    """Returns the name of the weights if `name` is the folder of upstream's release, and otherwise `name`."""
    is_folder = Path(name).is_dir() or (is_hub_name(name) and names_a_folder(Path(name)))
    is_release = is_folder and (find_folder(name, [_RELEASED_WEIGHTS]) / _RELEASED_WEIGHTS).is_file()
    return str(Path(name, _RELEASED_WEIGHTS)) if is_release else name


def _is_upstreams(content: Checkpoint) -> bool:
    weights = content.get("generator", content)
    return isinstance(weights, dict) and _CODEBOOK.format(0, "embed") in weights


def _upstream_architecture(name: str) -> CodecArchitecture:
    try:
        path = find_file(name)
    except UserError as error:
        raise UserError(f"{error}: put the model's config.json beside its weights, or name it with --config") from error
    try:
        return parse_architecture(json.loads(read_text(path)), name)
    except ValueError as error:
        raise UserError(f"{name} is not JSON ({first_line(error)})") from error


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
