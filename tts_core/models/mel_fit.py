"""A vocoder with no weights, which adjusts a buzz at the mel's pitch until it has that mel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import mel_filters, mel_window
from tts_core.models.mel_pitch import MelPitch, bin_frequencies

_ITERATIONS = 6
_MOMENTUM = 0.9
_MAX_LOG_MEL = 12.0  # far above a full-scale signal; keeps exp() finite for a model that has not learned yet

_VOICED_MATCH, _VOICING_SLOPE = 0.43, 20.0
_BREATH = 0.05  # the ratio of noise to pulses at the lowest frequencies of a voiced frame
_BREATHY_HZ = 3500.0  # above this, even a voiced frame starts with more noise than pulses
_PULSE_SAMPLES = 32
_ENVELOPE_S = 0.002  # the cepstrum up to here describes the vocal tract, and leaves out the harmonics
_GLOTTIS_HZ = 200.0

# The noise repeats, and a pulse falls on the start of each block, so chunks which start on this grid agree.
_NOISE_FRAMES, _BLOCK_FRAMES = 128, 64


class MelFit(nn.Module):
    """Starts from pulses and noise, and repeatedly scales their spectrum by the wanted mel over the present one.

    Griffin-Lim instead resets the magnitudes to the mel's pseudo-inverse, which wipes out the harmonics.
    """

    filters: Tensor
    spread: Tensor
    window: Tensor
    dual_window: Tensor
    noise: Tensor
    pulse_share: Tensor
    tilt: Tensor
    to_phase: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.mel, self.pitch = mel, MelPitch(mel)
        self._overlap = math.ceil(mel.n_fft / mel.hop_length) - 1
        reach = (_ITERATIONS + 3) * self._overlap + _BLOCK_FRAMES
        self.context_frames = _NOISE_FRAMES * math.ceil(reach / _NOISE_FRAMES)
        filters, window, hop = mel_filters(mel, torch.device("cpu")), mel_window(mel), mel.hop_length
        overlapped = F.pad(window.square(), (0, -mel.n_fft % hop)).view(-1, hop).sum(dim=0)
        hz, spread = bin_frequencies(mel), F.normalize(filters, p=1, dim=1).T.contiguous()
        noise_ratio = _BREATH + (hz / _BREATHY_HZ).square()
        buffers = {
            "filters": filters,
            "spread": spread,
            "window": window,
            "dual_window": window / overlapped.repeat(self._overlap + 1)[: mel.n_fft],
            "noise": torch.randn(_NOISE_FRAMES * hop, generator=torch.Generator().manual_seed(0)),
            "pulse_share": (1 + noise_ratio.square()).rsqrt(),
            # The voice's fall of 6 dB an octave comes from the glottis, which does not have minimum phase.
            "tilt": (hz @ F.normalize(filters, p=1, dim=0) / _GLOTTIS_HZ).square().log1p() / 2,
            "to_phase": _minimum_phase(spread, mel),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, mel: Tensor) -> Tensor:
        """[batch, mels, frames] to [batch, 1, frames * hop], as BigVGAN does."""
        n_fft, hop = self.mel.n_fft, self.mel.hop_length
        # With the extra frames, as many windows cover the first and last samples as any other.
        padded = F.pad(mel, (self._overlap, self._overlap), mode="replicate").clamp(max=_MAX_LOG_MEL).mT
        wanted = padded.exp()
        audio = previous = self._fit(self._source(padded), wanted)
        for _ in range(_ITERATIONS):
            audio, previous = self._fit(self._stft(audio + _MOMENTUM * (audio - previous)), wanted), audio
        start = self._overlap * hop + (n_fft if self.mel.centered else n_fft - hop) // 2
        return audio[:, None, start : start + mel.shape[-1] * hop]

    def _source(self, mel: Tensor) -> Tensor:
        """A flat spectrum [batch, frames, frequencies] of pulses where `mel` is voiced, and of noise elsewhere."""
        length = (mel.shape[1] - 1) * self.mel.hop_length + self.mel.n_fft
        level = mel - self.filters.sum(dim=0).log()
        pitch_hz, match = self.pitch(level)
        pulses = _pulse_train(pitch_hz, self.mel)[:, :length]
        noise = self.noise.repeat(length // len(self.noise) + 1)[:length]
        share = (_VOICING_SLOPE * (match[..., None] - _VOICED_MATCH)).sigmoid() * self.pulse_share
        mixed = share * self._stft(pulses) + (1 - share.square()).sqrt() * self._stft(noise)
        # With the vocal tract's phase, each pulse rings and decays. Without it, the peaks would be a third higher.
        phase = (level + self.tilt) @ self.to_phase
        return mixed * torch.complex(phase.cos(), phase.sin())

    def _fit(self, spectrum: Tensor, wanted: Tensor) -> Tensor:
        """The waveform that comes closest to `spectrum` once that has been scaled to the `wanted` linear mel."""
        magnitude = (spectrum.real.square() + spectrum.imag.square()).sqrt()  # three times as fast as abs()
        return self._inverse_stft(spectrum * ((wanted / (magnitude @ self.filters + 1e-8)) @ self.spread))

    def _stft(self, audio: Tensor) -> Tensor:
        return torch.fft.rfft(audio.unfold(-1, self.mel.n_fft, self.mel.hop_length) * self.window)

    def _inverse_stft(self, spectrum: Tensor) -> Tensor:
        """torch.istft would wait for the GPU at each call, to check its window."""
        (batch, count, _), n_fft, hop = spectrum.shape, self.mel.n_fft, self.mel.hop_length
        frames = torch.fft.irfft(spectrum, n_fft) * self.dual_window
        audio = frames.new_zeros(batch, count + self._overlap, hop)
        for number, part in enumerate(frames.split(hop, dim=-1)):
            audio[:, number : number + count, : part.shape[-1]].add_(part)
        return audio.flatten(1)[:, : (count - 1) * hop + n_fft]


def _minimum_phase(spread: Tensor, mel: MelConfig) -> Tensor:
    """[mels, frequencies]: the linear map from log magnitudes to the phase of a causal filter with their envelope."""
    cepstrum = torch.fft.irfft(F.pad(spread[:, 1:-1], (1, 1), mode="replicate"))  # no filter covers the two ends
    time = torch.arange(mel.n_fft) / (_ENVELOPE_S * mel.sample_rate)
    return torch.fft.rfft(2 * cepstrum * (torch.pi / 2 * time).cos() * (time < 1)).imag.contiguous()


def _pulse_train(pitch_hz: Tensor, mel: MelConfig) -> Tensor:
    """Band-limited pulses with a power near 1, [batch, samples], from the start of the first frame to past the last.

    Each block is retuned by less than 1 Hz to hold a whole number of periods, so its phase depends on no other block.
    """
    hop, lead = mel.hop_length, round(mel.n_fft / 2 / mel.hop_length)
    hops = _BLOCK_FRAMES * math.ceil((pitch_hz.shape[1] + 2 * lead) / _BLOCK_FRAMES)
    rate = F.pad(pitch_hz, (lead, hops + 1 - lead - pitch_hz.shape[1]), mode="replicate") * hop / mel.sample_rate
    # In periods a hop, at each hop's start and end: [batch, blocks, hops, 1].
    first, last = (each.reshape(len(rate), -1, _BLOCK_FRAMES, 1) for each in (rate[:, :-1], rate[:, 1:]))
    periods = (first + last) / 2
    total = periods.sum(dim=2, keepdim=True)
    retuning = (total.round() - total) / _BLOCK_FRAMES
    start = ((periods + retuning).cumsum(dim=2) - periods - retuning).frac()
    time = torch.arange(hop, device=rate.device) / hop
    phase = start + time * (first + retuning + time * (last - first) / 2)
    period_samples = hop / torch.lerp(first, last, time)
    offset = (phase - phase.round()) * period_samples
    taper = (torch.pi * (offset / _PULSE_SAMPLES).clamp(-0.5, 0.5)).cos().square()
    return (offset.sinc() * taper * period_samples.sqrt()).flatten(1)
