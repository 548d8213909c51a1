"""Log-mel spectrograms in the conventions that vocoders were trained on."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.functional import melscale_fbanks

MelName = Literal["vocos", "bigvgan", "tacotron"]
MAGNITUDE_FLOOR = 1e-5


@dataclass(frozen=True)
class MelConfig:
    name: str
    sample_rate: int = 24000
    n_fft: int = 1024
    hop_length: int = 256
    num_mels: int = 100
    slaney: bool = False
    """Slaney's scale and area norm, rather than HTK's scale with no norm."""
    centered: bool = True
    """Frame i is centred on sample i * hop, giving n // hop + 1 frames; otherwise on (i + 0.5) * hop, n // hop."""
    power_floor: float = 0.0
    win_length: int | None = None
    """By default, n_fft."""
    pad_value: float | None = None
    """What lies beyond the audio's ends. By default, its reflection."""

    @property
    def frame_shift_s(self) -> float:
        return self.hop_length / self.sample_rate


# The first two have the same shape and differ by 3 to 6 nats, so a mix-up never raises by itself: compare the configs.
MELS: dict[str, MelConfig] = {
    "vocos": MelConfig("vocos"),
    "bigvgan": MelConfig("bigvgan", slaney=True, centered=False, power_floor=1e-9),
    "tacotron": MelConfig(
        "tacotron", n_fft=2048, hop_length=300, num_mels=80, slaney=True, power_floor=1e-9, win_length=1200, pad_value=0
    ),
}


@cache
def mel_filters(config: MelConfig, device: torch.device) -> Tensor:
    """[frequencies, mels]"""
    scale, norm = ("slaney", "slaney") if config.slaney else ("htk", None)
    rate = config.sample_rate
    with torch.inference_mode(False):  # the cached tensor may later meet autograd
        return melscale_fbanks(config.n_fft // 2 + 1, 0, rate / 2, config.num_mels, rate, norm, scale).to(device)


def mel_window(config: MelConfig, device: torch.device | None = None) -> Tensor:
    """[n_fft], with a shorter window in its middle."""
    spare = config.n_fft - (config.win_length or config.n_fft)
    return F.pad(torch.hann_window(config.n_fft - spare, device=device), (spare // 2, spare - spare // 2))


def log_mel(audio: Tensor, config: MelConfig) -> Tensor:
    """[samples] or [batch, samples] to [..., frames, mels], in fp32."""
    margin = config.n_fft // 2 if config.centered else (config.n_fft - config.hop_length) // 2
    with torch.autocast(audio.device.type, enabled=False):
        if config.pad_value is None:
            audio = F.pad(audio.float(), (0, max(0, margin + 1 - audio.shape[-1])))  # reflection needs that much
            audio = F.pad(audio.unsqueeze(-2), (margin, margin), mode="reflect").squeeze(-2)
        else:
            audio = F.pad(audio.float(), (margin, margin), value=config.pad_value)
        window = mel_window(config, audio.device)
        spectrum = torch.stft(audio, config.n_fft, config.hop_length, window=window, center=False, return_complex=True)
        magnitude = (spectrum.abs().square() + config.power_floor).sqrt() if config.power_floor else spectrum.abs()
        return (magnitude.mT @ mel_filters(config, audio.device)).clamp(min=MAGNITUDE_FLOOR).log()
