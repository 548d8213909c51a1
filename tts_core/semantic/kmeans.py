"""A tokenizer that needs no special weights: k-means over a speech encoder's hidden states."""

from collections.abc import Iterable
from dataclasses import asdict

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.base.errors import UserError, require
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading
from tts_core.checkpoint.weights import load_weights
from tts_core.semantic.bundles import KMEANS
from tts_core.semantic.config import KMeansConfig
from tts_core.semantic.encoder import SpeechEncoder, describe_layer, parse_layer
from tts_core.semantic.token_spec import TokenSpec

WINDOW_S = 30
"""The longest audio, in seconds, that an encoder is given at once."""


class KMeansTokenizer(nn.Module):
    scale: Tensor
    centroids: Tensor

    def __init__(self, encoder: SpeechEncoder, frames_per_token: int, scale: Tensor, centroids: Tensor) -> None:
        """`centroids` [codes, width] lie in the space of the features divided by `scale` [width]."""
        super().__init__()
        self.encoder, self._frames_per_token = encoder, frames_per_token
        self.register_buffer("scale", scale)
        self.register_buffer("centroids", centroids)

    @classmethod
    def of(cls, bundle: Bundle) -> "KMeansTokenizer":
        config, weights = bundle.blueprint.config, bundle.weights
        with reading(bundle, KMEANS):
            pad_to_window = config["pad_to_window"]
            encoder = SpeechEncoder.from_files(bundle.blueprint.files, config["layer"], pad_to_window, bundle.source)
            model = cls(encoder, config["frames_per_token"], weights["scale"].clone(), weights["centroids"].clone())
        load_weights(model, weights, bundle.source)
        return model

    def forward(self, audio: Tensor) -> Tensor:
        """Tokenizes a waveform [samples] on the CPU into ids [tokens]."""
        distances = torch.cdist(_pooled(self.encoder(audio), self._frames_per_token) / self.scale, self.centroids)
        return distances.argmin(dim=1)


def fit_kmeans(encoder: SpeechEncoder, recordings: Iterable[Tensor], config: KMeansConfig) -> Bundle:
    """Fits k-means to `recordings`, waveforms [samples] at the encoder's rate, and returns the tokenizer's bundle."""
    layer, rate_hz = parse_layer(config.layer), encoder.frame_rate_hz() / config.frames_per_token
    name = f"k-means of {describe_layer(config.encoder, layer, not encoder.skips_padding)}"
    tokens = TokenSpec(name, config.num_codes, rate_hz)
    clustering = require("sklearn.cluster", "llm").MiniBatchKMeans(
        config.num_codes, batch_size=4096, n_init=3, random_state=config.seed % 2**32
    )
    windows = (window for audio in recordings for window in audio.split(WINDOW_S * encoder.sample_rate))
    vectors = [_pooled(encoder(window), config.frames_per_token).cpu() for window in windows]
    if (count := sum(map(len, vectors))) < config.num_codes:
        raise UserError(f"the audio makes {count} tokens, too few for --num-codes {config.num_codes}: give more")
    features = torch.cat(vectors)
    scale = features.std(dim=0).clamp(min=1e-6)  # otherwise a few high-variance dimensions dominate the distances
    centroids = torch.from_numpy(clustering.fit(features.div_(scale).numpy()).cluster_centers_).float()

    settings = {"layer": layer, "frames_per_token": config.frames_per_token, "semantic_tokens": asdict(tokens)}
    settings["pad_to_window"] = not encoder.skips_padding
    model = KMeansTokenizer(encoder, config.frames_per_token, scale, centroids).cpu()
    return Bundle(Blueprint({"kind": KMEANS, **settings}, encoder.files()), model.state_dict(), config.encoder)


def _pooled(features: Tensor, size: int) -> Tensor:
    """Average-pools [frames, width] to [tokens, width]. The last token may cover fewer frames."""
    return F.avg_pool1d(features.T, size, ceil_mode=True).T
