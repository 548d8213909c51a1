"""Audio files, through soundfile."""

import io
from pathlib import Path
from typing import BinaryIO

import soundfile
import torch
from torch import Tensor
from torchaudio.functional import resample

from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path


def read_audio(path: Path, sample_rate: int, max_duration_s: float = float("inf")) -> Tensor:
    """Returns mono float audio [samples] at `sample_rate`, whatever the file's rate, channels and format."""
    if not path.is_file():
        raise UserError(f"{path}: no such audio file")
    return decode_audio(path, str(path), sample_rate, max_duration_s)


def decode_audio(source: Path | BinaryIO, name: str, sample_rate: int, max_duration_s: float = float("inf")) -> Tensor:
    try:
        with soundfile.SoundFile(source) as file:
            if file.frames > max_duration_s * file.samplerate:
                raise UserError(
                    f"{name} lasts {file.frames / file.samplerate:.0f} s; the limit is {max_duration_s:g} s"
                )
            samples, file_rate = torch.from_numpy(file.read(dtype="float32", always_2d=True)), file.samplerate
    except soundfile.LibsndfileError as error:
        raise UserError(f"cannot read {name} as audio: {error.error_string}") from error
    if not len(samples) or not samples.isfinite().all():
        raise UserError(f"{name} holds {'NaN or infinite samples' if len(samples) else 'no samples'}")
    return resample(samples.mean(dim=1), file_rate, sample_rate)


def wav_bytes(audio: Tensor, sample_rate: int) -> bytes:
    """Returns `audio` [samples] as the bytes of a 16-bit WAV file, scaled down if it would clip."""
    audio = audio.detach().float().cpu()
    buffer = io.BytesIO()
    soundfile.write(buffer, (audio / audio.abs().max().clamp(min=1)).numpy(), sample_rate, "PCM_16", format="WAV")
    return buffer.getvalue()


def write_wav(path: Path, audio: Tensor, sample_rate: int) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(wav_bytes(audio, sample_rate))
