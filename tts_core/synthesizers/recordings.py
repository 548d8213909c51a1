"""The audio that a request points to."""

from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor

from tts_core.audio.io import read_audio

if TYPE_CHECKING:
    from lhotse.cut import Cut

MAX_RECORDING_S = 120.0


def describe_recording(source: "Path | Cut") -> str:
    return str(source) if isinstance(source, Path) else f"cut {source.id}"


def load_recording(source: "Path | Cut", sample_rate: int, max_duration_s: float = MAX_RECORDING_S) -> Tensor:
    """Returns a file's or a cut's audio as a mono waveform [samples] at `sample_rate`."""
    if isinstance(source, Path):
        return read_audio(source, sample_rate, max_duration_s)
    from tts_core.data.features import cut_audio

    return cut_audio(source, sample_rate, max_duration_s)
