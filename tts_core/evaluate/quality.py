"""Predicted speech quality: the mean opinion score (MOS) that Microsoft's Distill-MOS expects from listeners."""

import io
import logging
import math
from contextlib import redirect_stdout
from functools import cache
from importlib.metadata import version
from statistics import fmean

import torch
from torch import Tensor

from tts_core.audio.resampling import resample_as_trained
from tts_core.base.errors import pip_command

WORST_QUALITY = 1.0
_RATE = 16000
_MAX_PIECE_S = 15  # the package makes one batch of a window for each second, so its memory grows with the length

log = logging.getLogger(__name__)


class QualityModel:
    def __init__(self, device: torch.device | str) -> None:
        """Raises ModuleNotFoundError if the distillmos package is not installed."""
        import distillmos

        # It prints the path of its weights, and draws random ones before it loads them.
        with redirect_stdout(io.StringIO()), torch.random.fork_rng(devices=[]):
            self._model = distillmos.ConvTransformerSQAModel().to(device).eval()
        self._device = torch.device(device)
        self.name = f"Distill-MOS {version('distillmos')}"

    @torch.inference_mode()
    def __call__(self, audio: Tensor, sample_rate: int) -> float:
        """Returns the predicted quality of a waveform [samples], from 1 to 5."""
        with torch.autocast(self._device.type, enabled=False):
            # Its authors' resampler. soxr's steeper filter alone can raise the prediction by 0.25.
            audio = resample_as_trained(audio.to(self._device, torch.float32), sample_rate, _RATE)
            pieces = audio.tensor_split(math.ceil(len(audio) / (_MAX_PIECE_S * _RATE)))
            return fmean(float(self._model(piece[None])) for piece in pieces)


def sample_quality(audio: Tensor, sample_rate: int) -> dict[str, float]:
    """Returns a training sample's predicted quality under the key `quality`, or nothing without distillmos."""
    model = _model_for_samples()
    if model is None:
        return {}
    is_sound = len(audio) > 0 and bool(audio.isfinite().all())
    return {"quality": model(audio, sample_rate) if is_sound else WORST_QUALITY}


@cache
def _model_for_samples() -> QualityModel | None:
    try:
        return QualityModel("cpu")  # training may need all of the GPU's memory
    except ModuleNotFoundError:
        log.info("To log the predicted quality of the samples, run %s", pip_command("distillmos"))
        return None
