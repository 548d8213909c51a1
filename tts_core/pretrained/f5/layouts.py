"""The checkpoint layouts of F5-TTS, icefall and f5-tts-mlx: where the weights and optimizer state are stored."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tts_core.audio.config import MelName
from tts_core.base.errors import UserError
from tts_core.checkpoint.store import Checkpoint
from tts_core.checkpoint.weights import Weights
from tts_core.models.f5.architecture import Variant
from tts_core.semantic.token_spec import COSYVOICE2, TokenSpec

_WRAPPERS = re.compile(r"^((ema_model|module|_orig_mod)\.)+")  # added by the EMA, DDP and torch.compile
_NOT_WEIGHTS = re.compile(r"initted|step|mel_spec\.mel_stft\..*")  # the EMA's counters, and old files' mel filters


@dataclass(frozen=True)
class ForeignCheckpoint:
    """The content of another project's checkpoint. The weights have our names, and keep their stored precision."""

    trainer: str
    live: Weights | None
    ema: Weights | None = None
    optimizer: Any = None
    update: int | None = None
    variant: Variant | None = None
    """The architecture variant. Like `mel`, it is known only if the project trains just one."""
    mel: MelName | None = None
    tokens: TokenSpec | None = None
    """The semantic tokens that the model reads, or None if it reads text."""


def recognize(content: Checkpoint, source: str) -> ForeignCheckpoint:
    """Detects which project wrote `content`, a loaded .pt or .safetensors file, and extracts its parts."""
    if "model" in content:
        return _icefall(content, source)
    if "model_state_dict" in content or "ema_model_state_dict" in content:
        live, ema = (_weights(content.get(key), source) for key in ("model_state_dict", "ema_model_state_dict"))
        # The `step` of older files counts batches and not updates, so for them AdamW's own count is used.
        return ForeignCheckpoint("F5-TTS", live, ema, content.get("optimizer_state_dict"), content.get("update"))
    weights = _weights(content, source) or {}
    if any(name.endswith(".scales") for name in weights):
        raise UserError(f"{source} is quantised by MLX, which cannot be imported: use the unquantised file")
    if any(".time_mlp.layers." in name for name in weights):
        return ForeignCheckpoint("f5-tts-mlx", _from_mlx(weights), variant="v1", mel="vocos")
    return ForeignCheckpoint("F5-TTS", weights)


def _weights(state: Any, source: str) -> Weights | None:
    if state is None:
        return None
    if isinstance(state, dict):
        named = {_WRAPPERS.sub("", str(name)): value for name, value in state.items()}
        weights = {name: value for name, value in named.items() if not _NOT_WEIGHTS.fullmatch(name)}
        if all(isinstance(value, Tensor) for value in weights.values()):
            return weights
    raise UserError(f"{source} is not a checkpoint of tts-core, F5-TTS, icefall's F5 recipe or f5-tts-mlx")


def _icefall(content: Checkpoint, source: str) -> ForeignCheckpoint:
    weights = _weights(content["model"], source) or {}
    rows = weights.get("transformer.text_embed.text_embed.weight", torch.empty(0)).shape[:1]
    # An averaged checkpoint may lack the training flags, so fall back on the size of the embedding table.
    tokens = COSYVOICE2 if content.get("use_cosyvoice_semantic_token", rows == (COSYVOICE2.vocab_size + 1,)) else None
    batches = content.get("batch_idx_train")
    update = batches // content.get("accumulate_grad_steps", 1) if batches else None
    return ForeignCheckpoint(
        "icefall", weights, None, content.get("optimizer"), update, variant="v0", mel="bigvgan", tokens=tokens
    )


def _from_mlx(weights: Weights) -> Weights:
    """Converts MLX weights, which have a Sequential's members under `layers` and channels-last convolutions."""
    return {
        name.replace(".layers.", "."): weight.mT if weight.ndim == 3 and name.endswith(".weight") else weight
        for name, weight in weights.items()
    }
