"""Audio files as tensors."""

import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import torch
from torch import Tensor

from tts_core.audio.reading import mono, open_sound
from tts_core.audio.resampling import resample_input
from tts_core.audio.writing import FORMATS
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path

Resampler = Callable[[Tensor, int, int], Tensor]


def read_audio(
    path: Path, sample_rate: int, max_duration_s: float = math.inf, resample: Resampler = resample_input
) -> Tensor:
    """Returns mono float audio [samples] at `sample_rate`, whatever the file's rate, channels and format."""
    if not path.is_file():
        raise UserError(f"{path}: no such audio file")
    return decode_audio(path, str(path), sample_rate, max_duration_s, resample)


def decode_audio(
    source: Path | BinaryIO,
    name: str,
    sample_rate: int,
    max_duration_s: float = math.inf,
    resample: Resampler = resample_input,
) -> Tensor:
    with open_sound(source, name) as sound:
        limit = max_duration_s * sound.sample_rate
        samples = sound.read(count=None if limit == math.inf else math.floor(limit) + 1)
    if len(samples) > limit:
        lasts = f"{sound.stated_s:.0f} s" if max_duration_s < (sound.stated_s or 0) < math.inf else "too long"
        raise UserError(f"{name} lasts {lasts}; the limit is {max_duration_s:g} s")
    audio = torch.from_numpy(mono(samples))
    if not len(audio) or not audio.isfinite().all():
        raise UserError(f"{name} holds {'NaN or infinite samples' if len(audio) else 'no samples'}")
    if shortfall := sound.shortfall(len(audio)):
        raise UserError(f"{name} is truncated: {shortfall}. Copy or convert it again")
    return resample(audio, sound.sample_rate, sample_rate)


def wav_bytes(audio: Tensor, sample_rate: int) -> bytes:
    """Returns `audio` [samples] as the bytes of a 16-bit WAV file, scaled down if it would clip."""
    buffer = io.BytesIO()
    with FORMATS["wav"].encoding(buffer, sample_rate) as append:
        append(audio, sample_rate)
    return buffer.getvalue()


def write_wav(path: Path, audio: Tensor, sample_rate: int) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(wav_bytes(audio, sample_rate))
