"""Semantic tokenizers as bundles: k-means, S3Tokenizer and SpeechTokenizer."""

import fcntl
from dataclasses import asdict, replace
from pathlib import Path

from tts_core.base.errors import UserError, first_line, require
from tts_core.base.files import cache_home
from tts_core.base.hub import find_file
from tts_core.checkpoint.bundle import Blueprint, Bundle, read_bundle, weights_digest
from tts_core.checkpoint.spec import reading
from tts_core.checkpoint.store import load_checkpoint
from tts_core.checkpoint.weights import Weights
from tts_core.semantic.speech_tokenizer import KIND as CODEC
from tts_core.semantic.speech_tokenizer import codec_architecture
from tts_core.semantic.token_spec import COSYVOICE2, S3_TOKENS, TokenSpec

KMEANS, S3 = "kmeans_tokenizer", "s3tokenizer"
_S3_V1_WEIGHT, _S3_V2_WEIGHT = "quantizer._codebook.embed", "quantizer._codebook.project_down.weight"


def tokens_of(tokenizer: Bundle) -> TokenSpec:
    config = tokenizer.blueprint.config
    if (kind := config.get("kind")) not in (KMEANS, S3, CODEC):
        raise UserError(f"{tokenizer.source} holds a model of kind {kind}, which is no semantic tokenizer")
    digest = weights_digest(tokenizer.weights)[:12]
    if kind == CODEC:
        arch = codec_architecture(tokenizer)
        return TokenSpec("SpeechTokenizer", arch.codebook_size, arch.sample_rate / arch.hop_length, digest)
    with reading(tokenizer, kind):
        return replace(TokenSpec(**config["semantic_tokens"]), digest=digest)


def read_tokenizer(name: str) -> Bundle:
    """Reads a semantic tokenizer from a bundle, or from an S3Tokenizer's official name or file."""
    if name not in S3_TOKENS and "/" not in name and not Path(name).exists():
        raise UserError(f"{name} is no file or folder, and none of the names {', '.join(S3_TOKENS)}")
    return read_s3(name) if is_s3(name) else read_bundle(name)


def tokenizer_to_record(name: str) -> str:
    """Returns a name that finds the same tokenizer from any working directory."""
    return str(Path(name).resolve()) if Path(name).exists() else name


def is_s3(name: str) -> bool:
    if name in S3_TOKENS or name.lower().endswith(".onnx"):
        return not Path(name).is_dir()
    try:
        return bool({_S3_V1_WEIGHT, _S3_V2_WEIGHT} & load_checkpoint(Path(name), lazy=True).keys())
    except UserError:
        return False


def read_s3(name: str, official_name: str | None = None) -> Bundle:
    """Reads an S3Tokenizer as a bundle.

    `name` is an official name, CosyVoice's .onnx file, or the state dict that the s3tokenizer package makes of it.
    """
    if name in S3_TOKENS:
        path, official_name = _download(name), name
    else:
        path = find_file(name)
    weights = _s3_weights(path)
    is_v2 = _S3_V2_WEIGHT in weights
    fitting = [each for each in S3_TOKENS if (each == COSYVOICE2.name) == is_v2]
    if (official_name := official_name or (COSYVOICE2.name if is_v2 else None)) not in fitting:
        # The two rates of v1 have the same tensors, and are published under the same file name.
        raise UserError(
            f"{name} is S3Tokenizer v{1 + is_v2}: make a bundle of it with "
            f"tts-core import-model --s3-tokenizer-name {' or '.join(fitting)}"
        )
    config = {"kind": S3, "semantic_tokens": asdict(S3_TOKENS[official_name])}
    return Bundle(Blueprint(config, {}), weights, name)


def _download(name: str) -> Path:
    """Downloads the model into s3tokenizer's own cache, and returns its path.

    The package's `load_model` is avoided because it would also build a network, guessing its class.
    """
    package = require("s3tokenizer", "llm")
    cache = cache_home() / "s3tokenizer"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{name}.lock").open("a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)  # the package does not lock, and all ranks may get here at once
            return Path(package._download(name, str(cache)))
    except (OSError, RuntimeError) as error:
        raise UserError(
            f"cannot download {name} ({first_line(error)}): put its file at {cache / name}.onnx, or name a copy of it"
        ) from error


def _s3_weights(path: Path) -> Weights:
    if path.suffix.lower() == ".onnx":
        convert = require("s3tokenizer", "llm").onnx2torch
        try:
            weights = convert(str(path))
        except Exception as error:  # a protobuf error for a damaged file, an assertion for another network
            raise UserError(f"{path} is not the .onnx file of S3Tokenizer v1 or v2 ({first_line(error)})") from error
    else:
        weights = load_checkpoint(path)
    if _S3_V1_WEIGHT not in weights and _S3_V2_WEIGHT not in weights:
        raise UserError(f"{path} is not S3Tokenizer v1 or v2: it has no quantizer")
    return {key: weight.contiguous() for key, weight in weights.items()}
