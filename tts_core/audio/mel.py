"""Log-mel spectrograms in the conventions that vocoders were trained on."""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor
from torchaudio.functional import melscale_fbanks

from tts_core.audio.config import MelConfig

MAGNITUDE_FLOOR = 1e-5


@cache
def mel_filters(config: MelConfig, device: torch.device) -> Tensor:
    """Returns the mel filter bank, [frequencies, mels]."""
    scale, norm = ("slaney", "slaney") if config.slaney else ("htk", None)
    rate = config.sample_rate
    with torch.inference_mode(False):  # the cached tensor may later be used with autograd
        return melscale_fbanks(config.n_fft // 2 + 1, 0, rate / 2, config.num_mels, rate, norm, scale).to(device)


def mel_window(config: MelConfig, device: torch.device | None = None) -> Tensor:
    """Returns the Hann window, [n_fft]. A shorter window is zero-padded on both sides."""
    spare = config.n_fft - (config.win_length or config.n_fft)
    return F.pad(torch.hann_window(config.n_fft - spare, device=device), (spare // 2, spare - spare // 2))


def log_mel(audio: Tensor, config: MelConfig) -> Tensor:
    """Returns the fp32 log-mel spectrogram [..., frames, mels] of `audio`, which is [samples] or [batch, samples]."""
    margin = config.n_fft // 2 if config.centered else (config.n_fft - config.hop_length) // 2
    with torch.autocast(audio.device.type, enabled=False):
        if config.pad_value is None:
            # Reflection padding needs an input longer than the margin.
            audio = F.pad(audio.float(), (0, max(0, margin + 1 - audio.shape[-1])))
            audio = F.pad(audio.unsqueeze(-2), (margin, margin), mode="reflect").squeeze(-2)
        else:
            audio = F.pad(audio.float(), (margin, margin), value=config.pad_value)
        window = mel_window(config, audio.device)
        spectrum = torch.stft(audio, config.n_fft, config.hop_length, window=window, center=False, return_complex=True)
        magnitude = (spectrum.abs().square() + config.power_floor).sqrt() if config.power_floor else spectrum.abs()
        return (magnitude.mT @ mel_filters(config, audio.device)).clamp(min=MAGNITUDE_FLOOR).log()
