"""The mel spectrograms that models and vocoders agree on, and the formats that speech is written in."""

from dataclasses import dataclass
from typing import Literal

from tts_core.base.errors import UserError

MelName = Literal["vocos", "bigvgan", "tacotron"]
FormatName = Literal["wav", "flac", "mp3", "opus", "ogg", "aac", "pcm", "ulaw"]


@dataclass(frozen=True)
class MelConfig:
    name: str
    sample_rate: int = 24000
    n_fft: int = 1024
    hop_length: int = 256
    num_mels: int = 100
    slaney: bool = False
    """Whether to use Slaney's mel scale and area normalisation, rather than HTK's scale with no normalisation."""
    centered: bool = True
    """If true, frame i is centred on sample i * hop, and n samples give n // hop + 1 frames.

    Otherwise it is centred on sample (i + 0.5) * hop, and there are n // hop frames.
    """
    power_floor: float = 0.0
    win_length: int | None = None
    """The length of the STFT window. The default is n_fft."""
    pad_value: float | None = None
    """The constant that pads both ends of the audio. The default is reflection padding."""

    @property
    def frame_shift_s(self) -> float:
        return self.hop_length / self.sample_rate


# The Vocos and BigVGAN mels have the same shape, but their values differ by 3 to 6 nats. Mixing them up raises no shape
# error, so code has to compare the configs.
MELS: dict[str, MelConfig] = {
    "vocos": MelConfig("vocos"),
    "bigvgan": MelConfig("bigvgan", slaney=True, centered=False, power_floor=1e-9),
    "tacotron": MelConfig(
        "tacotron", n_fft=2048, hop_length=300, num_mels=80, slaney=True, power_floor=1e-9, win_length=1200, pad_value=0
    ),
}


def mel_named(name: str) -> MelConfig:
    if name not in MELS:
        raise UserError(f"the mel must be one of {', '.join(MELS)}, not {name!r}")
    return MELS[name]
