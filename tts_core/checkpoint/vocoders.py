"""Vocoders by name. Each is a module from [batch, mels, frames] to [batch, 1, frames * hop]."""

import contextlib
import io
import json
from dataclasses import replace
from pathlib import Path

from torch import nn

from tts_core.audio.mel import MELS, MelConfig
from tts_core.checkpoint.store import load_checkpoint
from tts_core.checkpoint.weights import load_weights
from tts_core.errors import UserError, first_line, require
from tts_core.files import read_text
from tts_core.hub import find_folder
from tts_core.models.griffin_lim import GriffinLim

GRIFFIN_LIM = "griffin-lim"
BIGVGAN_V2 = "nvidia/bigvgan_v2_24khz_100band_256x"
_BIGVGAN_FILES = ("config.json", "bigvgan_generator.pt")


def load_vocoder(name: str, mel: MelConfig) -> nn.Module:
    """`griffin-lim`, a folder or a hub name. Refused unless it was trained on `mel`."""
    if name == GRIFFIN_LIM:
        return GriffinLim(mel)
    folder = find_folder(name, _BIGVGAN_FILES)
    if not all((folder / each).is_file() for each in _BIGVGAN_FILES):
        raise UserError(f"--vocoder {name} is not a BigVGAN folder, which holds {' and '.join(_BIGVGAN_FILES)}")
    return _load_bigvgan(folder, name, mel).eval()


def _load_bigvgan(folder: Path, name: str, mel: MelConfig) -> nn.Module:
    config_path, weights_path = (folder / each for each in _BIGVGAN_FILES)
    try:
        config = json.loads(read_text(config_path))
        rate, n_fft = config["sampling_rate"], config["n_fft"]
        own = replace(
            MELS["bigvgan"], sample_rate=rate, n_fft=n_fft, hop_length=config["hop_size"], num_mels=config["num_mels"]
        )
        whole = config["win_size"] == n_fft and not config["fmin"] and config["fmax"] in (None, rate / 2)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{config_path} is not a BigVGAN config ({error!r})") from error
    if own != mel or not whole:
        raise UserError(
            f"{name} takes a BigVGAN mel ({rate} Hz, {own.num_mels} bins up to {config['fmax'] or rate // 2} Hz) and "
            f"the model makes the {mel.name} mel ({mel.sample_rate} Hz, {mel.num_mels} bins), which would give noise: "
            f"use another --vocoder, such as {GRIFFIN_LIM}"
        )
    weights = load_checkpoint(weights_path).get("generator", {})
    # The package's from_pretrained fails on current hub clients.
    try:
        generator = require("bigvgan", "bigvgan").BigVGAN(require("bigvgan.env", "bigvgan").AttrDict(config))
    except (AttributeError, ValueError, TypeError, NotImplementedError) as error:
        raise UserError(f"{config_path} is not a BigVGAN config ({first_line(error)})") from error
    normed = any(key.endswith("weight_g") for key in weights)
    if normed:
        load_weights(generator, weights, weights_path)
    with contextlib.redirect_stdout(io.StringIO()):
        generator.remove_weight_norm()
    if not normed:
        load_weights(generator, weights, weights_path)
    return generator
