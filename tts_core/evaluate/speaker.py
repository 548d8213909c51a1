"""Speaker embeddings, whose cosine similarity says how alike two voices are."""

import math
from abc import ABC, abstractmethod
from importlib.metadata import distribution
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

from tts_core.audio.resampling import resample
from tts_core.base.files import file_digest
from tts_core.runtime.transformers_models import load_model, load_part, model_digests, model_folder, quiet

MAX_DURATION_S = 30


class SpeakerModel(ABC):
    name: str
    sample_rate: int

    @torch.inference_mode()
    def __call__(self, audio: Tensor, sample_rate: int) -> Tensor:
        """Returns the embedding of the first `MAX_DURATION_S` of a waveform [samples], on the CPU."""
        return self._embed(resample(audio[: MAX_DURATION_S * sample_rate], sample_rate, self.sample_rate)).cpu()

    @abstractmethod
    def digests(self) -> dict[str, str]:
        """Returns the digest of each of the model's files."""

    @abstractmethod
    def _embed(self, audio: Tensor) -> Tensor: ...


class XVectorModel(SpeakerModel):
    def __init__(self, name: str, device: torch.device | str) -> None:
        self.name, self._folder = name, model_folder(name)
        self._model = load_model("AutoModelForAudioXVector", self._folder, device)
        self._extractor = load_part("AutoFeatureExtractor", self._folder)
        self.sample_rate = self._extractor.sampling_rate

    def digests(self) -> dict[str, str]:
        return model_digests(self._folder)

    def _embed(self, audio: Tensor) -> Tensor:
        # Statistics pooling takes a standard deviation, which is NaN with too few frames.
        audio = _repeated(audio, self.sample_rate)
        inputs = self._extractor(audio.numpy(), sampling_rate=self.sample_rate, return_tensors="pt")
        with quiet():
            return self._model(**inputs.to(self._model.device)).embeddings[0]


class Resemblyzer(SpeakerModel):
    """The GE2E speaker encoder (Wan et al., 2018) with the weights in Resemble AI's package.

    Only the weights are read. Importing the package would import webrtcvad, which needs the `pkg_resources` that
    setuptools no longer has. Pauses are therefore found by their level.
    """

    sample_rate = 16000
    _HOP, _WINDOW_FRAMES, _LEVEL = 160, 160, 10 ** (-30 / 20)  # as in its training: 10 ms, 1.6 s and -30 dBFS

    def __init__(self, device: torch.device | str) -> None:
        """Raises ModuleNotFoundError if the package is not installed."""
        package = distribution("resemblyzer")
        self.name, self._device = f"Resemblyzer {package.version}", device
        self._path = Path(str(package.locate_file("resemblyzer/pretrained.pt")))
        weights = torch.load(self._path, map_location="cpu", weights_only=True)["model_state"]
        self._layers = nn.ModuleDict({"lstm": nn.LSTM(40, 256, 3, batch_first=True), "linear": nn.Linear(256, 256)})
        self._layers.load_state_dict({key: weights[key] for key in self._layers.state_dict()})
        self._layers.to(device).eval()
        self._mel = MelSpectrogram(
            self.sample_rate, 400, hop_length=self._HOP, n_mels=40, norm="slaney", mel_scale="slaney"
        )

    def digests(self) -> dict[str, str]:
        return {self._path.name: file_digest(self._path)}

    def _embed(self, audio: Tensor) -> Tensor:
        audio = _repeated(self._without_pauses(audio), self._WINDOW_FRAMES * self._HOP)
        power = self._mel(audio * self._LEVEL / audio.square().mean().sqrt().clamp(min=1e-8))
        windows = power.unfold(1, self._WINDOW_FRAMES, self._WINDOW_FRAMES // 2).permute(1, 2, 0)
        states, _ = self._layers["lstm"](windows.to(self._device))
        return F.normalize(self._layers["linear"](states[:, -1]).relu()).mean(dim=0)

    def _without_pauses(self, audio: Tensor) -> Tensor:
        """Keeps what lies within 0.1 s of a frame that is less than 30 dB below the loudest."""
        frames = F.pad(audio, (0, -len(audio) % self._HOP)).view(-1, self._HOP)
        power = frames.square().mean(dim=1)
        return frames[F.max_pool1d(power[None], 21, stride=1, padding=10)[0] >= power.max() / 1000].flatten()


def _repeated(audio: Tensor, min_samples: int) -> Tensor:
    return audio.repeat(math.ceil(min_samples / len(audio)))
