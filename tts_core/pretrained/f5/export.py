"""Our F5 models in the form that F5-TTS loads."""

from dataclasses import asdict
from typing import Any

import safetensors.torch
import torch

from tts_core.base.errors import UserError
from tts_core.base.files import to_json
from tts_core.checkpoint.weights import Weights
from tts_core.specs.f5 import F5Spec
from tts_core.text.tokenizer import CONFIG_FILE

WEIGHTS, VOCABULARY = "model.safetensors", "vocab.txt"
_TOKENIZERS = {"char": "custom", "pinyin": "custom", "byte": "byte"}


def f5_files(spec: F5Spec, weights: Weights, source: str) -> dict[str, bytes]:
    """Returns the content of each exported file, by file name.

    The weights use the EMA layout, which both F5-TTS's inference and its trainer accept.
    """
    arch, frontend = spec.arch, spec.tokenizer.config.frontend
    options = {
        "aligned conditioning": arch.conditioning == "aligned",
        "several frames a position": arch.frames_per_position != 1,
        "mel prediction": arch.prediction != "velocity",
        "a normalised mel": arch.normalize_mel,
        "local attention": arch.local_window,
        f"the {frontend} front end": frontend not in _TOKENIZERS,
    }
    if lacking := [option for option, used in options.items() if used]:
        raise UserError(f"{source} cannot be exported, since it uses what F5-TTS lacks: {', '.join(lacking)}")
    ema = {f"ema_model.{name}": weight.contiguous() for name, weight in weights.items()}
    counters = {"initted": torch.tensor(True), "step": torch.tensor(0)}
    return {
        WEIGHTS: safetensors.torch.save({**counters, **ema}),
        VOCABULARY: spec.tokenizer.vocabulary.dumps_f5().encode(),
        CONFIG_FILE: to_json(asdict(spec.tokenizer.config)).encode(),  # only for importing it again
    }


def f5_settings(spec: F5Spec) -> dict[str, Any]:
    """Returns the `model` section of F5-TTS's config."""
    arch, mel = spec.arch, spec.mel
    return {
        "tokenizer": _TOKENIZERS[spec.tokenizer.config.frontend],
        "backbone": "DiT",
        "arch": {
            "dim": arch.dim,
            "depth": arch.depth,
            "heads": arch.heads,
            "dim_head": arch.head_dim,
            "ff_mult": arch.ff_mult,
            "text_dim": arch.text_dim,
            "conv_layers": arch.text_depth,
            "text_mask_padding": arch.variant == "v1",
            "pe_attn_head": None if arch.variant == "v1" else 1,
            "qk_norm": "rms_norm" if arch.qk_norm else None,
            "long_skip_connection": arch.long_skip,
        },
        "mel_spec": {
            "target_sample_rate": mel.sample_rate,
            "n_mel_channels": mel.num_mels,
            "hop_length": mel.hop_length,
            "win_length": mel.n_fft,
            "n_fft": mel.n_fft,
            "mel_spec_type": mel.name,
        },
    }
