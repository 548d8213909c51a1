"""Speaker similarity, measured with an x-vector model."""

import math
from pathlib import Path

import torch
from torch import Tensor

from tts_core.base.transformers_models import load_model, load_part, model_folder, quiet

MAX_DURATION_S = 30


class SpeakerModel:
    def __init__(self, name: str | Path, device: torch.device | str) -> None:
        folder = model_folder(name)
        self.model = load_model("AutoModelForAudioXVector", folder, device)
        self.extractor = load_part("AutoFeatureExtractor", folder)
        self.sample_rate: int = self.extractor.sampling_rate

    def similarity(self, first: Tensor, second: Tensor) -> float:
        """Returns the cosine similarity of the speaker embeddings of two waveforms [samples] at `sample_rate`."""
        return float(torch.cosine_similarity(self._embed(first), self._embed(second)))

    @torch.inference_mode()
    def _embed(self, audio: Tensor) -> Tensor:
        # Repeat a short clip: statistics pooling takes a standard deviation, which is NaN with too few frames.
        audio = audio.repeat(math.ceil(self.sample_rate / len(audio)))[: MAX_DURATION_S * self.sample_rate]
        inputs = self.extractor(audio.numpy(), sampling_rate=self.sample_rate, return_tensors="pt")
        with quiet():
            return self.model(**inputs.to(self.model.device)).embeddings
