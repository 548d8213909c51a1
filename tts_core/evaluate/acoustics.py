"""What is measured on a file's sound alone: its predicted quality, the spread of its pitch, and its speaker."""

import inspect
import json
import logging
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from tts_core.audio.io import read_audio
from tts_core.audio.pitch import track_pitch
from tts_core.audio.resampling import resample_as_trained
from tts_core.base.errors import UserError, pip_command
from tts_core.base.files import file_digest, to_json
from tts_core.evaluate.cache import AudioCache
from tts_core.evaluate.outputs import MAX_DURATION_S
from tts_core.evaluate.quality import WORST_QUALITY, QualityModel
from tts_core.evaluate.speaker import Resemblyzer, SpeakerModel, XVectorModel

_RATE = 16000
_FRAME_SHIFT_S = 0.01
_MIN_VOICED_FRAMES = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Acoustics:
    quality: float | None = None
    pitch_spread: float | None = None
    embedding: list[float] | None = None


def pitch_spread(audio: Tensor, sample_rate: int) -> float | None:
    """Returns the standard deviation of the voiced frames' pitch in semitones, or None if too few are voiced."""
    pitch = track_pitch(audio, sample_rate, _FRAME_SHIFT_S)
    voiced = pitch[pitch > 0]
    return float(12 * voiced.log2().std()) if len(voiced) >= _MIN_VOICED_FRAMES else None


def similarity(first: list[float] | None, second: list[float] | None) -> float | None:
    if first is None or second is None:
        return None
    return float(torch.cosine_similarity(torch.tensor(first), torch.tensor(second), dim=0))


class AcousticMeter:
    sample_rate = _RATE

    def __init__(self, device: torch.device, quality: bool = True, speaker_model: str | None = None) -> None:
        """Leaves out, with one warning, each measure whose package is not installed."""
        self._device = device
        self.quality_model: QualityModel | None = None
        self.speaker_model: SpeakerModel | None = XVectorModel(speaker_model, device) if speaker_model else None
        missing = {}
        try:
            self.quality_model = QualityModel(device) if quality else None
        except ModuleNotFoundError:
            missing["distillmos"] = "predicted quality"
        try:
            self.speaker_model = self.speaker_model or Resemblyzer(device)
        except ModuleNotFoundError:
            missing["resemblyzer"] = "speaker similarity"
        if missing:
            log.warning("the scores leave out %s: run %s", " and ".join(missing.values()), pip_command(*missing))

    def model_names(self) -> dict[str, str | None]:
        return {
            "quality_model": self.quality_model.name if self.quality_model else None,
            "speaker_model": self.speaker_model.name if self.speaker_model else None,
        }

    def fingerprint(self) -> str:
        """Returns everything besides the audio that determines the measures."""
        code = (AcousticMeter, QualityModel, SpeakerModel, track_pitch)
        parts = {
            "quality": self.model_names()["quality_model"],
            "speaker": self.speaker_model.digests() if self.speaker_model else None,
            "device": self._device.type,
            "code": [file_digest(Path(inspect.getfile(each))) for each in code],
            "libraries": [version("torch"), version("torchaudio")],
        }
        return to_json(parts)

    def measure(self, path: Path | None, cache: AudioCache | None = None) -> Acoustics:
        """A file that is absent or unreadable gets the worst quality, so that failing cannot raise the mean."""
        try:
            audio = read_audio(path, _RATE, MAX_DURATION_S, resample_as_trained) if path else None
        except UserError:
            audio = None
        if audio is None:
            return Acoustics(quality=WORST_QUALITY if self.quality_model else None)
        if cache and (known := cache.get(audio)) is not None:
            return Acoustics(**json.loads(known))
        quality = self.quality_model(audio, _RATE) if self.quality_model else None
        measured = replace(self.measure_voice(audio), quality=quality)
        if cache:
            cache.put(audio, json.dumps(asdict(measured)))
        return measured

    def measure_voice(self, audio: Tensor) -> Acoustics:
        """Takes the measures that are quick, of a waveform [samples] at `sample_rate`."""
        embedding = self.speaker_model(audio, _RATE).tolist() if self.speaker_model else None
        return Acoustics(pitch_spread=pitch_spread(audio, _RATE), embedding=embedding)

    def embed_prompt(self, path: Path | None) -> list[float] | None:
        if not path or not self.speaker_model:
            return None
        try:
            return self.speaker_model(read_audio(path, _RATE, MAX_DURATION_S, resample_as_trained), _RATE).tolist()
        except UserError as error:
            log.warning("%s; it is left out of the speaker similarity", error)
            return None
