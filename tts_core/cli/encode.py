from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

import tts_core
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path
from tts_core.base.flags import Device


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Turn a recording into SpeechTokenizer's codes."""

    audio: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="AUDIO")]
    model: str
    """A bundle: a folder or a hub name."""
    output: Path
    """The .npz file to write, with `codes` [layers, frames], `first_layer` and `num_samples`."""
    first_layer: int = 0
    """The first RVQ layer to store. Layer 0 is the semantic layer."""
    num_layers: int | None = None
    """The number of RVQ layers to store. By default, all from --first-layer on."""
    features: bool = False
    """Also store the codebook vectors of the codes, as `features` [layers, frames, dimension]."""
    device: Device = "auto"


def run(flags: Flags) -> None:
    import numpy as np

    if flags.output.suffix.lower() != ".npz":
        raise UserError(f"--output must end in .npz, and {flags.output} does not")
    codec = tts_core.load_codec(flags.model, device=flags.device)
    audio = codec.samples(flags.audio)
    codes = codec.encode(audio, flags.first_layer, flags.num_layers)
    arrays: dict[str, Any] = {"codes": codes, "first_layer": flags.first_layer, "num_samples": len(audio)}
    if flags.features:
        arrays["features"] = codec.features(audio, flags.first_layer, flags.num_layers)
    with atomic_path(flags.output) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)
    print(f"Wrote {flags.output}: {len(codes)} layers of {codes.shape[1]} frames")
