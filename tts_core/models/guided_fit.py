"""Mel fitting, guided by a small network that predicts what the mel's long window hides."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import MAGNITUDE_FLOOR
from tts_core.models.bands import Bands
from tts_core.models.mel_fit import MAX_LOG_MEL, MelFit, chunk_context
from tts_core.models.mel_pitch import smooth
from tts_core.models.vocos import Backbone, VocosArchitecture

_ENVELOPE_BANDS = 20
_MAX_GAIN = 8.0  # so that a band which is nearly empty is not blown up
_MATCH_SCALE = 10.0
_VOTE_STEPS = 7
_VOICING_BIAS = 1.0  # pulses in an unvoiced frame do less harm than noise in a voiced one


@dataclass(frozen=True)
class GuidedFitArchitecture:
    dim: int = 128
    num_layers: int = 3
    iterations: int = 6

    @property
    def backbone(self) -> VocosArchitecture:
        return VocosArchitecture(self.dim, 2 * self.dim, self.num_layers)

    def build(self, mel: MelConfig) -> "GuidedFit":
        return GuidedFit(self, mel)

    def context_frames(self, mel: MelConfig) -> int:
        reach_of_iteration = mel.n_fft // mel.hop_length + 2
        return chunk_context(self.backbone.context_frames(mel) + (self.iterations + 1) * reach_of_iteration)


def envelope_config(mel: MelConfig) -> MelConfig:
    """Returns the settings of the envelope: a few wide bands, through a short window, twice for each frame of `mel`."""
    hop = mel.hop_length // 2
    return MelConfig("envelope", mel.sample_rate, 3 * hop, hop, _ENVELOPE_BANDS, pad_value=0)


class Guidance(NamedTuple):
    pitch_logits: Tensor
    """[batch, frames, pitches]"""
    voicing_logit: Tensor
    """[batch, frames]"""
    envelope: Tensor
    """[batch, 2 * frames, bands], in log magnitudes. The even frames are centred on the mel's."""


class GuidedFit(nn.Module):
    """Each iteration fits the waveform to the predicted envelope, which keeps onsets sharp, and then to the mel."""

    to_envelope: Tensor

    def __init__(self, arch: GuidedFitArchitecture, mel: MelConfig) -> None:
        super().__init__()
        self.iterations = arch.iterations
        with torch.device("cpu"):  # filterbanks cannot be made on the meta device, where a bundle's shapes are checked
            self.fit, self.envelope_bands = MelFit(mel), Bands(envelope_config(mel))
            wide = Bands(replace(mel, num_mels=_ENVELOPE_BANDS, slaney=False)).filters
        self.envelope_bands.spread[0, 0] = 1  # through so short a window, a low pitch reaches the bin at 0 Hz
        self.backbone = Backbone(arch.backbone, mel.num_mels)
        self._sizes = [len(self.fit.pitch.log_hz), 1, 2 * _ENVELOPE_BANDS]
        self.head = nn.Linear(arch.dim, sum(self._sizes))
        self.match_weight = nn.Parameter(torch.ones(()))
        for parameter in self.head.parameters():  # it only corrects what signal processing finds
            nn.init.zeros_(parameter)
        scale = (self.envelope_bands.n_fft / mel.n_fft) ** 1.5  # it has fewer bins, and each gathers fewer samples
        self.register_buffer("to_envelope", scale * self.fit.bands.spread @ wide, persistent=False)

    def forward(self, mel: Tensor, guidance_only: bool = False) -> Tensor | Guidance:
        """Maps `mel` [batch, mels, frames] to audio [batch, 1, frames * hop], or for training, to its guidance."""
        if guidance_only:
            return self._guidance(mel.mT)
        padded, bands = self.fit.padded(mel), self.envelope_bands
        logits, voicing_logit, envelope = self._guidance(padded)
        votes = smooth(F.avg_pool1d(logits.softmax(dim=-1), _VOTE_STEPS, 1, _VOTE_STEPS // 2))
        pitch_hz, _ = self.fit.pitch.refine(logits, votes)
        wanted, margin = envelope[:, :-1].clamp(max=MAX_LOG_MEL).exp(), (self.fit.bands.n_fft - bands.n_fft) // 2

        def fit_envelope(audio: Tensor) -> Tensor:
            fitted = bands.fit(bands.stft(audio[:, margin:-margin]), wanted, _MAX_GAIN)
            return F.pad(fitted, (margin, margin))

        voicing = (voicing_logit + _VOICING_BIAS).sigmoid()
        return self.fit.render(padded, pitch_hz, voicing, self.iterations, fit_envelope)

    def _guidance(self, mel: Tensor) -> Guidance:
        """`mel` is [batch, frames, mels]."""
        level = self.fit.bands.level(mel)
        pitch, voicing, change = self.head(self.backbone(level / 2 + 1)).float().split(self._sizes, dim=-1)
        with torch.autocast(mel.device.type, enabled=False):  # the magnitudes span more than half precision does
            match = self.fit.pitch.match(level)
            blurred = (level.exp() @ self.to_envelope).clamp(min=MAGNITUDE_FLOOR).log()
        between = (blurred + torch.cat([blurred[:, 1:], blurred[:, -1:]], dim=1)) / 2
        envelope = (torch.cat([blurred, between], dim=-1) + change).reshape(len(mel), -1, _ENVELOPE_BANDS)
        return Guidance(pitch + _MATCH_SCALE * self.match_weight * match, voicing[..., 0], envelope)
