"""A vocoder with no weights, which adjusts a buzz at the mel's pitch until it has that mel."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.models.bands import Bands
from tts_core.models.mel_pitch import MelPitch, bin_frequencies

_ITERATIONS = 16
_MOMENTUM = 0.9
MAX_LOG_MEL = 12.0  # far above a full-scale signal; keeps exp() finite for a model that has not learned yet

_VOICED_MATCH, _VOICING_SLOPE = 0.43, 20.0
_BREATH = 0.2  # the ratio of noise to pulses at the lowest frequencies of a voiced frame
_BREATHY_HZ = 1500.0  # from about here, even a voiced frame starts with more noise than pulses
_PULSE_SAMPLES = 32
_ENVELOPE_S = 0.002  # the cepstrum up to here describes the vocal tract, and leaves out the harmonics
_GLOTTIS_HZ = 200.0

# The noise repeats, and a pulse falls on the start of each block, so chunks which start on this grid agree.
_NOISE_FRAMES, _BLOCK_FRAMES = 128, 64


class MelFit(nn.Module):
    """Starts from pulses and noise, and repeatedly scales their spectrum by the wanted mel over the present one.

    Griffin-Lim instead resets the magnitudes to the mel's pseudo-inverse, which wipes out the harmonics.
    """

    noise: Tensor
    pulse_share: Tensor
    tilt: Tensor
    to_phase: Tensor

    def __init__(self, mel: MelConfig) -> None:
        super().__init__()
        self.mel, self.pitch, self.bands = mel, MelPitch(mel), Bands(mel)
        self.context_frames = chunk_context((_ITERATIONS + 3) * self.bands.overlap)
        hz = bin_frequencies(mel)
        noise_ratio = _BREATH + (hz / _BREATHY_HZ).square()
        buffers = {
            "noise": torch.randn(_NOISE_FRAMES * mel.hop_length, generator=torch.Generator().manual_seed(0)),
            "pulse_share": (1 + noise_ratio.square()).rsqrt(),
            # The voice's fall of 6 dB an octave comes from the glottis, which does not have minimum phase.
            "tilt": (hz @ F.normalize(self.bands.filters, p=1, dim=0) / _GLOTTIS_HZ).square().log1p() / 2,
            "to_phase": _minimum_phase(self.bands.spread, mel),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, mel: Tensor) -> Tensor:
        """Maps `mel` [batch, mels, frames] to audio [batch, 1, frames * hop]."""
        padded = self.padded(mel)
        pitch_hz, match = self.pitch(self.bands.level(padded))
        return self.render(padded, pitch_hz, (_VOICING_SLOPE * (match - _VOICED_MATCH)).sigmoid(), _ITERATIONS)

    def padded(self, mel: Tensor) -> Tensor:
        """Returns [batch, frames, mels], with extra frames so that as many windows cover the ends as the middle."""
        return F.pad(mel, (self.bands.overlap, self.bands.overlap), mode="replicate").clamp(max=MAX_LOG_MEL).mT

    def render(
        self,
        padded: Tensor,
        pitch_hz: Tensor,
        voicing: Tensor,
        iterations: int,
        correct: Callable[[Tensor], Tensor] = lambda audio: audio,
    ) -> Tensor:
        """Returns the audio of the mel that `padded` was made from. `pitch_hz` and `voicing` are [batch, frames].

        `correct` may change the waveform before each iteration.
        """
        bands, wanted, n_fft, hop = self.bands, padded.exp(), self.mel.n_fft, self.mel.hop_length
        audio = previous = bands.fit(self._source(padded, pitch_hz, voicing), wanted)
        for _ in range(iterations):
            ahead = correct(audio + _MOMENTUM * (audio - previous))
            audio, previous = bands.fit(bands.stft(ahead), wanted), audio
        start = bands.overlap * hop + (n_fft if self.mel.centered else n_fft - hop) // 2
        return audio[:, None, start : start + (padded.shape[1] - 2 * bands.overlap) * hop]

    def _source(self, mel: Tensor, pitch_hz: Tensor, voicing: Tensor) -> Tensor:
        """Returns a flat spectrum [batch, frames, frequencies] of pulses where voiced, and of noise elsewhere."""
        length = (mel.shape[1] - 1) * self.mel.hop_length + self.mel.n_fft
        pulses = _pulse_train(pitch_hz, self.mel)[:, :length]
        noise = self.noise.repeat(length // len(self.noise) + 1)[:length]
        bands, share = self.bands, voicing[..., None] * self.pulse_share
        mixed = bands.scaled(bands.stft(pulses), share) + bands.scaled(bands.stft(noise), (1 - share.square()).sqrt())
        # With the vocal tract's phase, each pulse rings and decays. Without it, the peaks would be a third higher.
        return bands.rotated(mixed, (bands.level(mel) + self.tilt) @ self.to_phase)


def chunk_context(reach_frames: int) -> int:
    """Returns the context that chunks need to join exactly, given the reach of everything but the pulses' phase."""
    return _NOISE_FRAMES * math.ceil((reach_frames + _BLOCK_FRAMES) / _NOISE_FRAMES)


def _minimum_phase(spread: Tensor, mel: MelConfig) -> Tensor:
    """Returns the matrix [mels, frequencies] that maps log magnitudes to the minimum phase of their envelope."""
    cepstrum = torch.fft.irfft(F.pad(spread[:, 1:-1], (1, 1), mode="replicate"))  # no filter covers the two ends
    time = torch.arange(mel.n_fft) / (_ENVELOPE_S * mel.sample_rate)
    return torch.fft.rfft(2 * cepstrum * (torch.pi / 2 * time).cos() * (time < 1)).imag.contiguous()


def _pulse_train(pitch_hz: Tensor, mel: MelConfig) -> Tensor:
    """Returns band-limited pulses [batch, samples] with a power near 1, from the first frame's start to past the end.

    Each block is retuned by less than 1 Hz to hold a whole number of periods, so its phase depends on no other block.
    """
    hop, lead = mel.hop_length, round(mel.n_fft / 2 / mel.hop_length)
    hops = (pitch_hz.shape[1] + 2 * lead + _BLOCK_FRAMES - 1) // _BLOCK_FRAMES * _BLOCK_FRAMES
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
