"""Reading Vocos and BigVGAN from the folder layouts in which they are published."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
import yaml
from torch import Tensor

from tts_core.audio.config import MELS
from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text
from tts_core.checkpoint.store import load_checkpoint
from tts_core.checkpoint.weights import Weights
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.vocos import VocosArchitecture
from tts_core.specs.vocoder import StoredVocoder, VocoderSpec

VOCOS_FILES = ("config.yaml", "pytorch_model.bin")
BIGVGAN_FILES = ("config.json", "bigvgan_generator.pt")

_VOCOS_PARTS = {"feature_extractor": "MelSpectrogramFeatures", "backbone": "VocosBackbone", "head": "ISTFTHead"}
_VOCOS_MEL: dict[str, Any] = {
    "sample_rate": 24000,
    "n_fft": 1024,
    "hop_length": 256,
    "n_mels": 100,
    "padding": "center",
}
_BIGVGAN_V1 = {"use_tanh_at_final": True, "use_bias_at_final": True}  # its configs predate the two keys


def read_vocos(folder: Path, name: str) -> StoredVocoder:
    """Reads a Vocos folder. The class paths in config.yaml are only compared as strings, and never imported."""
    config_path, weights_path = (folder / each for each in VOCOS_FILES)
    with _parsing(config_path, "Vocos"):
        config = yaml.safe_load(read_text(config_path))
        for part, wanted in _VOCOS_PARTS.items():
            if (found := config[part]["class_path"].rpartition(".")[2]) != wanted:
                raise UserError(f"{config_path}: the {part} is {found[:80]}, and only {wanted} is supported")
        features, backbone, head = (config[part].get("init_args") or {} for part in _VOCOS_PARTS)
        features, head = _VOCOS_MEL | features, {"padding": "same"} | head
        if any(head[key] != features[key] for key in ("n_fft", "hop_length", "padding")):
            raise UserError(f"{config_path}: the head and the features must agree in n_fft, hop_length and padding")
        mel = replace(
            MELS["vocos"],
            sample_rate=int(features["sample_rate"]),
            n_fft=int(features["n_fft"]),
            hop_length=int(features["hop_length"]),
            num_mels=int(features["n_mels"]),
            centered=features["padding"] == "center",
        )
        arch = VocosArchitecture(*(int(backbone[field.name]) for field in fields(VocosArchitecture)))
    stored = _tensors(load_checkpoint(weights_path), weights_path)
    weights = {key: weight for key, weight in stored.items() if not key.startswith("feature_extractor.")}
    return StoredVocoder(VocoderSpec(arch, mel), weights, name)


def read_bigvgan(folder: Path, name: str) -> StoredVocoder:
    config_path, weights_path = (folder / each for each in BIGVGAN_FILES)
    with _parsing(config_path, "BigVGAN"):
        config = _BIGVGAN_V1 | json.loads(read_text(config_path))
        arch = BigVGANArchitecture(**{field.name: config[field.name] for field in fields(BigVGANArchitecture)})
        rate, n_fft, hop, num_mels = (int(config[key]) for key in ("sampling_rate", "n_fft", "hop_size", "num_mels"))
        if config["win_size"] != n_fft or config["fmin"] or config["fmax"] not in (None, rate / 2):
            raise UserError(
                f"{name} takes a mel from {config['fmin']} up to {config['fmax'] or rate // 2} Hz with a window of "
                f"{config['win_size']}: only mels of the full band, whose window is n_fft, are supported"
            )
    mel = replace(MELS["bigvgan"], sample_rate=rate, n_fft=n_fft, hop_length=hop, num_mels=num_mels)
    weights = _tensors(load_checkpoint(weights_path).get("generator"), weights_path)
    return StoredVocoder(VocoderSpec(arch, mel), _with_weight_norm(weights), name)


def _with_weight_norm(weights: Weights) -> Weights:
    """Converts plain weights to weight-norm form. Published files come in both forms, and training needs this one."""
    normed = {}
    for key, weight in weights.items():
        if key.endswith(".weight"):
            gain = torch.norm_except_dim(weight)
            normed.update({f"{key}_g": gain, f"{key}_v": weight.where(gain > 0, 1)})
        else:
            normed[key] = weight
    return normed


def _tensors(stored: Any, path: Path) -> Weights:
    if not isinstance(stored, dict) or not all(isinstance(each, Tensor) for each in stored.values()):
        raise UserError(f"{path} does not hold a vocoder's weights: download it again")
    return {str(key): weight.float() for key, weight in stored.items()}


@contextmanager
def _parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise UserError(f"{path} is not a {kind} config ({type(error).__name__}: {first_line(error)})") from error
