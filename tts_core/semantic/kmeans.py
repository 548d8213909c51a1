"""A tokenizer that needs no special weights: k-means over a speech encoder's hidden states."""

from collections.abc import Iterable, Sequence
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
from tts_core.semantic.projection import Alignment, phonetic_projection
from tts_core.semantic.token_spec import TokenSpec

WINDOW_S = 30
"""The longest audio, in seconds, that an encoder is given at once."""


class KMeansTokenizer(nn.Module):
    scale: Tensor
    centroids: Tensor
    projection: Tensor | None

    def __init__(
        self, encoder: SpeechEncoder, frames_per_token: int, scale: Tensor, centroids: Tensor, projection: Tensor | None
    ) -> None:
        """`centroids` [codes, dims] lie among the features divided by `scale` [width], and times any `projection`."""
        super().__init__()
        self.encoder, self._frames_per_token = encoder, frames_per_token
        self.register_buffer("scale", scale)
        self.register_buffer("centroids", centroids)
        self.register_buffer("projection", projection)

    @classmethod
    def of(cls, bundle: Bundle) -> "KMeansTokenizer":
        config, weights = bundle.blueprint.config, bundle.weights
        with reading(bundle, KMEANS):
            pad_to_window = config["pad_to_window"]
            encoder = SpeechEncoder.from_files(bundle.blueprint.files, config["layer"], pad_to_window, bundle.source)
            scale, centroids = weights["scale"].clone(), weights["centroids"].clone()
            projection = weights["projection"].clone() if "projection" in weights else None
            model = cls(encoder, config["frames_per_token"], scale, centroids, projection)
        load_weights(model, weights, bundle.source)
        return model

    def forward(self, audio: Tensor) -> Tensor:
        """Tokenizes a waveform [samples] on the CPU into ids [tokens]."""
        features = _pooled(self.encoder(audio), self._frames_per_token) / self.scale
        points = features if self.projection is None else features @ self.projection
        return torch.cdist(points, self.centroids).argmin(dim=1)


def fit_kmeans(
    encoder: SpeechEncoder, recordings: Iterable[Tensor], config: KMeansConfig, alignments: Sequence[Alignment] = ()
) -> Bundle:
    """Fits k-means to `recordings`, waveforms [samples] at the encoder's rate, and returns the tokenizer's bundle.

    Given their `alignments`, it clusters only the directions of the features that tell the sounds apart.
    """
    layer, rate_hz = parse_layer(config.layer), encoder.frame_rate_hz() / config.frames_per_token
    name = f"k-means of {describe_layer(config.encoder, layer, not encoder.skips_padding)}"
    tokens = TokenSpec(name, config.num_codes, rate_hz)
    clustering = require("sklearn.cluster", "llm").MiniBatchKMeans(
        config.num_codes, batch_size=4096, n_init=3, random_state=config.seed % 2**32
    )
    windows = (audio.split(WINDOW_S * encoder.sample_rate) for audio in recordings)
    vectors = [torch.cat([_pooled(encoder(each), config.frames_per_token).cpu() for each in own]) for own in windows]
    if (count := sum(map(len, vectors))) < config.num_codes:
        raise UserError(f"the audio makes {count} tokens, too few for --num-codes {config.num_codes}: give more")
    features = torch.cat(vectors)
    scale = features.std(dim=0).clamp(min=1e-6)  # otherwise a few high-variance dimensions dominate the distances
    features /= scale
    projection = phonetic_projection(features, alignments, list(map(len, vectors))) if alignments else None
    points = features if projection is None else features @ projection
    centroids = torch.from_numpy(clustering.fit(points.numpy()).cluster_centers_).float()

    settings = {"layer": layer, "frames_per_token": config.frames_per_token, "semantic_tokens": asdict(tokens)}
    settings["pad_to_window"] = not encoder.skips_padding
    model = KMeansTokenizer(encoder, config.frames_per_token, scale, centroids, projection).cpu()
    return Bundle(Blueprint({"kind": KMEANS, **settings}, encoder.files()), model.state_dict(), config.encoder)


def _pooled(features: Tensor, size: int) -> Tensor:
    """Average-pools [frames, width] to [tokens, width]. The last token may cover fewer frames."""
    return F.avg_pool1d(features.T, size, ceil_mode=True).T
