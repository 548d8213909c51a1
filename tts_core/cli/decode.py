import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import tyro

import tts_core
from tts_core.base.errors import UserError, first_line
from tts_core.base.flags import Device

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Turn SpeechTokenizer's codes into audio."""

    codes: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="CODES")]
    """The output of tts-core encode, or a .npy file of shape [layers, frames] or [layers, 1, frames]."""
    model: str
    """A bundle: a folder or a hub name."""
    output: Path
    """The WAV file to write."""
    first_layer: int | None = None
    """The RVQ layer of the first row of codes. By default, the one stored in the file, or else 0."""
    device: Device = "auto"


def run(flags: Flags) -> None:
    from tts_core.audio.io import write_wav

    if flags.output.suffix.lower() != ".wav":
        raise UserError(f"--output must end in .wav, and {flags.output} does not")
    codes, first_layer, num_samples = _read_codes(flags.codes)
    codec = tts_core.load_codec(flags.model, device=flags.device)
    try:
        audio = codec.decode(codes, first_layer if flags.first_layer is None else flags.first_layer, num_samples)
    except UserError as error:
        raise UserError(f"{flags.codes}: {error}") from error
    write_wav(flags.output, audio, codec.sample_rate)
    print(f"Wrote {flags.output} ({len(audio) / codec.sample_rate:.1f} s)")


def _read_codes(path: Path) -> "tuple[Tensor, int, int | None]":
    import numpy as np
    import torch

    try:
        stored = np.load(path)
        arrays = {"codes": stored} if isinstance(stored, np.ndarray) else stored
        codes, num_samples = torch.from_numpy(arrays["codes"]), arrays.get("num_samples")
        return (
            codes.squeeze(1) if codes.ndim == 3 else codes,
            int(arrays.get("first_layer", 0)),
            None if num_samples is None else int(num_samples),
        )
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} holds no codes: make them with tts-core encode ({first_line(error)})") from error
