"""The audio that a request points to."""

from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor

from tts_core.audio.io import read_audio
from tts_core.errors import UserError

if TYPE_CHECKING:
    from lhotse.cut import Cut

MAX_RECORDING_S = 120.0


def load_recording(source: "Path | Cut", sample_rate: int) -> Tensor:
    """Mono [samples]."""
    if isinstance(source, Path):
        return read_audio(source, sample_rate, MAX_RECORDING_S)
    from tts_core.data.features import cut_audio

    if source.duration > MAX_RECORDING_S:
        raise UserError(f"cut {source.id} lasts {source.duration:.0f} s; the limit is {MAX_RECORDING_S:g} s")
    return cut_audio(source, sample_rate)
