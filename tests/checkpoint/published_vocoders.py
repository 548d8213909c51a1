"""Tiny random vocoders, built by their own packages and saved as they are published."""

import json
import warnings

import pytest
import torch
import yaml

from tests import peers
from tests.models.tiny import randomized

BIGVGAN_CONFIG = {
    "sampling_rate": 24000,
    "n_fft": 1024,
    "win_size": 1024,
    "hop_size": 256,
    "num_mels": 100,
    "fmin": 0,
    "fmax": None,
    "upsample_rates": [16, 16],
    "upsample_kernel_sizes": [32, 32],
    "upsample_initial_channel": 8,
    "resblock": "1",
    "resblock_kernel_sizes": [3],
    "resblock_dilation_sizes": [[1, 3, 5]],
    "activation": "snakebeta",
    "snake_logscale": True,
    "use_tanh_at_final": False,
    "use_bias_at_final": False,
}


def save_bigvgan(folder, weight_norm=True, config=BIGVGAN_CONFIG, **written):
    """`written` changes the config file, but not the model."""
    bigvgan = pytest.importorskip("bigvgan")
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        generator = randomized(bigvgan.BigVGAN(bigvgan.env.AttrDict(config)))
    if not weight_norm:
        generator.remove_weight_norm()
    folder.mkdir(exist_ok=True)
    torch.save({"generator": generator.state_dict()}, folder / "bigvgan_generator.pt")
    (folder / "config.json").write_text(json.dumps(config | written))
    return generator


def save_vocos(folder, padding="center"):
    frames = {"n_fft": 1024, "hop_length": 256, "padding": padding}
    config = {
        "feature_extractor": {
            "class_path": "vocos.feature_extractors.MelSpectrogramFeatures",
            "init_args": {"sample_rate": 24000, "n_mels": 100, **frames},
        },
        "backbone": {
            "class_path": "vocos.models.VocosBackbone",
            "init_args": {"input_channels": 100, "dim": 16, "intermediate_dim": 24, "num_layers": 2},
        },
        "head": {"class_path": "vocos.heads.ISTFTHead", "init_args": {"dim": 16, **frames}},
    }
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    torch.manual_seed(0)
    model = randomized(peers.vocos("pretrained").Vocos.from_hparams(folder / "config.yaml"))
    model.head.out.bias.data[:4] = 6  # beyond the magnitude's limit
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    return model
