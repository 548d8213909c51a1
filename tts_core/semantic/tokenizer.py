"""One interface to every semantic tokenizer."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.base.errors import require
from tts_core.checkpoint.bundle import Bundle
from tts_core.checkpoint.weights import load_weights
from tts_core.runtime.devices import autocast, exact_float32
from tts_core.semantic.bundles import KMEANS, S3, tokens_of
from tts_core.semantic.kmeans import WINDOW_S, KMeansTokenizer
from tts_core.semantic.speech_tokenizer import codec_for_inference
from tts_core.semantic.token_spec import COSYVOICE2, TokenSpec

# Context at a window's inner edges, whose tokens are dropped. With WINDOW_S, this matches S3Tokenizer's windows.
_MARGIN_S = 2
_S3_SAMPLE_RATE = 16000
_S3_HEAD_DIM = 64

Encode = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class SemanticTokenizer:
    spec: TokenSpec
    sample_rate: int
    encode: Encode
    """The function that tokenizes one window of up to WINDOW_S seconds."""
    device: torch.device

    @torch.no_grad()
    def __call__(self, audio: Tensor) -> Tensor:
        """Tokenizes a mono waveform [samples] of any length into ids [tokens] on the CPU.

        There is no batching, so the tokens never depend on other recordings.
        """
        hop = self.sample_rate / self.spec.rate_hz
        window, margin = int(WINDOW_S * self.spec.rate_hz), round(_MARGIN_S * self.spec.rate_hz)
        audio = F.pad(audio, (0, max(0, round(hop) - len(audio))))
        pieces, first = [], 0
        while True:
            end = round((first + window) * hop)
            with autocast(self.device, torch.float32), exact_float32():
                tokens = self.encode(audio[round(first * hop) : end]).long().cpu()
            pieces.append(tokens[margin if first else 0 : window - margin if end < len(audio) else None])
            if end >= len(audio):
                return torch.cat(pieces)
            first += window - 2 * margin


def load_tokenizer(bundle: Bundle, device: torch.device) -> SemanticTokenizer:
    spec, kind = tokens_of(bundle), bundle.blueprint.config["kind"]
    if kind == KMEANS:
        model = KMeansTokenizer.of(bundle).to(device)
        return SemanticTokenizer(spec, model.encoder.sample_rate, model, device)
    if kind == S3:
        return SemanticTokenizer(spec, _S3_SAMPLE_RATE, _s3(bundle, spec, device), device)
    codec = codec_for_inference(bundle).to(device)
    return SemanticTokenizer(
        spec, codec.arch.sample_rate, lambda audio: codec.encode(audio[None].to(device))[0, 0], device
    )


def _s3(bundle: Bundle, spec: TokenSpec, device: torch.device) -> Encode:
    package, weights = require("s3tokenizer", "llm"), bundle.weights
    module, name = (
        (package.model_v2, "S3TokenizerV2") if spec.name == COSYVOICE2.name else (package.model, "S3Tokenizer")
    )
    width = len(weights.get("encoder.conv1.bias", ())) or _S3_HEAD_DIM
    depth = sum(key.endswith(".attn_ln.weight") for key in weights)
    config = module.ModelConfig(n_audio_state=width, n_audio_head=max(1, width // _S3_HEAD_DIM), n_audio_layer=depth)
    model = getattr(module, name)(spec.name, config)  # the name decides the rate
    load_weights(model, weights, bundle.source)
    model.to(device).eval()

    def encode(audio: Tensor) -> Tensor:
        mel = package.log_mel_spectrogram(audio.to(device))
        return model.quantize(mel[None], torch.tensor([mel.shape[1]], device=device))[0][0]

    return encode
