"""The speaker model behind the papers' SIM: UniSpeech's wavlm_large_finetune.pth, an ECAPA-TDNN on WavLM Large."""

import re
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.io import read_audio
from tts_core.audio.resampling import resample_as_trained
from tts_core.base.errors import UserError, require
from tts_core.base.hub import find_file
from tts_core.checkpoint.store import load_checkpoint
from tts_core.checkpoint.weights import Weights, load_weights
from tts_core.models.ecapa import Ecapa

SAMPLE_RATE = 16000
MAX_DURATION_S = 120  # the encoder attends over the whole recording
_MIN_SAMPLES = 720  # two frames, the fewest that can be normalised over time
# From fairseq's names to those of transformers, and from UniSpeech's to ours.
_RENAMES = (
    (r"^(?!feature_extract\.)", "head."),
    (r"^feature_extract\.model\.", "wavlm."),
    (r"(conv_layers\.\d+)\.0\.", r"\1.conv."),
    (r"(conv_layers\.\d+)\.2\.1\.", r"\1.layer_norm."),
    (r"^wavlm\.layer_norm\.", "wavlm.feature_projection.layer_norm."),
    (r"post_extract_proj", "feature_projection.projection"),
    (r"pos_conv\.0", "pos_conv_embed.conv"),
    (r"weight_g$", "parametrizations.weight.original0"),
    (r"weight_v$", "parametrizations.weight.original1"),
    (r"self_attn_layer_norm", "layer_norm"),
    (r"self_attn", "attention"),
    (r"grep_linear", "gru_rel_pos_linear"),
    (r"grep_a", "gru_rel_pos_const"),
    (r"relative_attention_bias", "rel_attn_embed"),
    (r"fc1", "feed_forward.intermediate_dense"),
    (r"fc2", "feed_forward.output_dense"),
    (r"feature_weight", "state_weights"),
    (r"^head\.layer1", "head.first"),
    (r"^head\.layer(\d)", lambda match: f"head.blocks.{int(match[1]) - 2}"),
    (r"\.Conv1dReluBn1", ".before"),
    (r"\.Conv1dReluBn2", ".after"),
    (r"Res2Conv1dReluBn\.(conv|bn)s\.(\d)", r"groups.\2.\1"),
    (r"SE_Connect", "gate"),
    (r"pooling", "attention"),
    (r"\.linear1\.", ".0."),
    (r"\.linear2\.", ".2."),
)


class WavLmEcapa(nn.Module):
    def __init__(self, weights: Weights) -> None:
        """Takes its sizes from `weights`. What they do not show is as in WavLM Large."""
        super().__init__()
        transformers = require("transformers", "score")
        dim, conv_dim = weights["wavlm.feature_projection.projection.weight"].shape
        num_states = len(weights["head.state_weights"])
        config = transformers.WavLMConfig(
            hidden_size=dim,
            num_hidden_layers=num_states - 1,
            num_attention_heads=weights["wavlm.encoder.layers.0.attention.rel_attn_embed.weight"].shape[1],
            intermediate_size=len(weights["wavlm.encoder.layers.0.feed_forward.intermediate_dense.weight"]),
            conv_dim=[conv_dim] * 7,
            conv_bias="wavlm.feature_extractor.conv_layers.0.conv.bias" in weights,
            feat_extract_norm="layer",
            do_stable_layer_norm=True,
            mask_time_prob=0.0,
        )
        self.wavlm, self.head = transformers.WavLMModel(config), Ecapa(num_states, dim)

    @torch.inference_mode()
    def forward(self, path: Path) -> Tensor:
        """Returns the embedding of a whole recording, on the CPU."""
        audio = read_audio(path, SAMPLE_RATE, MAX_DURATION_S, resample_as_trained)
        audio = F.pad(audio, (0, max(0, _MIN_SAMPLES - len(audio)))).to(self.wavlm.device)
        output = self.wavlm(F.layer_norm(audio, audio.shape)[None], output_hidden_states=True)
        return self.head(torch.stack([*output.hidden_states[:-1], output.last_hidden_state]))[0].cpu()


def read_wavlm_ecapa(name: str) -> WavLmEcapa:
    stored, weights = load_checkpoint(find_file(name)).get("model"), {}
    for key, weight in stored.items() if isinstance(stored, dict) else ():
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)
        weights[key] = weight
    try:
        model = WavLmEcapa(weights)
    except KeyError as error:
        raise UserError(f"{name} is not UniSpeech's speaker model: give wavlm_large_finetune.pth") from error
    # The file also holds what only training needs.
    load_weights(model, {key: weights[key] for key in weights.keys() & model.state_dict().keys()}, name)
    return model.eval()
