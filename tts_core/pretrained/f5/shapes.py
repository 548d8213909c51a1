"""An F5 model's sizes, read from its tensors."""

import re

from tts_core.base.errors import UserError
from tts_core.checkpoint.weights import Weights
from tts_core.models.f5.architecture import F5Architecture

_OTHER_BACKBONES = {"transformer.layers.": "UNetT (E2 TTS)", "transformer.audio_embed.": "MMDiT"}


def architecture_of(weights: Weights, source: str) -> F5Architecture:
    """Infers the architecture from the tensors' shapes. The variant (v0 or v1) cannot be inferred from them."""
    for prefix, backbone in _OTHER_BACKBONES.items():
        if any(name.startswith(prefix) for name in weights):
            raise UserError(f"{source} has the {backbone} backbone, and only F5-TTS's DiT can be imported")

    def shape(name: str, ndim: int = 2) -> tuple[int, ...]:
        weight = weights.get(f"transformer.{name}")
        if weight is None or weight.ndim != ndim or not weight.numel():
            raise UserError(f"{source} is not an F5 model: transformer.{name} is missing or misshapen")
        return weight.shape

    def count(blocks: str) -> int:
        return len({match[1] for name in weights if (match := re.search(rf"\.{blocks}\.(\d+)\.", name))})

    num_mels, dim = shape("proj_out.weight")
    rows, text_dim = shape("text_embed.text_embed.weight")
    head_dim = 2 * shape("rotary_embed.inv_freq", ndim=1)[0]
    return F5Architecture(
        vocab_size=rows - 1,
        dim=dim,
        depth=count("transformer_blocks"),
        heads=shape("transformer_blocks.0.attn.to_q.weight")[0] // head_dim,
        head_dim=head_dim,
        ff_mult=shape("transformer_blocks.0.ff.ff.0.0.weight")[0] // dim,
        text_dim=text_dim,
        text_depth=count("text_blocks"),
        num_mels=num_mels,
        qk_norm="transformer.transformer_blocks.0.attn.q_norm.weight" in weights,
        long_skip="transformer.long_skip_connection.weight" in weights,
    )
