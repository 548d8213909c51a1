"""A small network that estimates the mel and the pitch that noisy, reverberant speech would have if it were dry.

A plain regression blurs the harmonics, which sounds hoarse. So this one first commits to a pitch, and then only has
to say how deep that pitch's ripple is in each band.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.audio.config import MelConfig
from tts_core.models.bands import Bands
from tts_core.models.f5.harmonics import NUM_PITCH_SCALARS, Harmonics
from tts_core.models.layers import ConvNeXtBlock
from tts_core.models.mel_pitch import MelPitch, smooth

_LISTENING_KERNELS, _DRAWING_KERNELS = (7, 15, 15), (7, 5)
_STRETCHES = ((-48, -16), (-16, -6), (-6, -2), (2, 7))  # in frames: those whose echo a frame may hold, and its own echo
_NOISE_QUANTILE = 0.1
_LOWEST_LEVEL = -10.0  # in nats, relative to the recording's RMS
_COARSE_PITCHES = 45  # about one a semitone
_MATCH_SCALE = 20.0
_JUMP_COST = 0.25  # in nats, for each step of pitch between two frames
_MAX_JUMP_COST = 12.0


@dataclass(frozen=True)
class CleanerArchitecture:
    dim: int = 128
    band_dim: int = 16
    """The width of the layers that all bands share, which judge each band by its own past."""


class Estimate(NamedTuple):
    mel: Tensor
    """[batch, frames, mels]"""
    pitch_hz: Tensor
    """[batch, frames]. It goes on through the unvoiced frames, unless it was given."""
    pitch_logits: Tensor
    """[batch, frames, pitches]"""
    voicing_logit: Tensor
    """[batch, frames]"""


class Cleaner(nn.Module):
    def __init__(self, arch: CleanerArchitecture, mel: MelConfig) -> None:
        super().__init__()
        dim, num_mels = arch.dim, mel.num_mels
        with torch.device("cpu"):  # filterbanks cannot be made on the meta device, where a bundle's shapes are checked
            self.bands, self.pitch, self.harmonics = Bands(mel), MelPitch(mel), Harmonics(num_mels)
            self.harmonics.fill(mel)
        self.band_in = nn.Conv2d(4 + len(_STRETCHES), arch.band_dim, 3, padding=1)
        self.band_summary = nn.Linear(arch.band_dim, 2)
        self.embed = nn.Linear(4 * num_mels, dim)
        self.listening = nn.ModuleList(ConvNeXtBlock(dim, size) for size in _LISTENING_KERNELS)
        self.pitch_head = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, _COARSE_PITCHES + 2))
        self.pitch_embed = nn.Linear(num_mels + NUM_PITCH_SCALARS, dim)
        self.drawing = nn.ModuleList(ConvNeXtBlock(dim, size) for size in _DRAWING_KERNELS)
        self.head = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 4 * num_mels))
        self.band_context = nn.Linear(4, arch.band_dim)
        self.band_hidden = nn.Linear(arch.band_dim, arch.band_dim)
        self.band_out = nn.Linear(arch.band_dim, 2)
        for parameter in (*self.pitch_head[1].parameters(), *self.head[1].parameters(), *self.band_out.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, mel: Tensor, pitch_hz: Tensor | None = None) -> Estimate:
        """Cleans `mel` [batch, frames, mels]. Training gives the true `pitch_hz` [batch, frames], 0 where unvoiced."""
        level = self.bands.level(mel)
        loudness = log_rms(level, (1, 2))
        x = (level - loudness).clamp(min=_LOWEST_LEVEL)
        colour, mask = log_rms(x, (1,)), torch.ones_like(x[..., 0], dtype=torch.bool)
        band = F.relu(self.band_in(_band_features(x, colour).permute(0, 3, 1, 2))).permute(0, 2, 3, 1)
        summary, emphasis = self.band_summary(band).unbind(dim=-1)
        hidden = self.embed(torch.cat([(x - colour) / 2 + 1, colour.expand_as(x) / 4 + 0.5, summary, emphasis], dim=-1))
        for block in self.listening:
            hidden = block(hidden, mask)

        coarse, trust, voicing_logit = self.pitch_head(hidden).split([_COARSE_PITCHES, 1, 1], dim=-1)
        logits = F.interpolate(coarse, len(self.pitch.log_hz), mode="linear")
        logits = logits + 2 * _MATCH_SCALE * trust.sigmoid() * self.pitch.match(x + emphasis)
        if pitch_hz is None:
            pitch_hz = self._best_pitch(logits, voicing_logit.sigmoid())
            harmonics = self.harmonics(pitch_hz * (smooth(voicing_logit)[..., 0] > 0))
        else:
            harmonics = self.harmonics(pitch_hz)

        hidden, ripple = hidden + self.pitch_embed(harmonics), harmonics[..., : x.shape[-1]]
        for block in self.drawing:
            hidden = block(hidden, mask)
        envelope, depth, gate, shift = self.head(hidden).chunk(4, dim=-1)
        drawn = colour - 2 + 2 * envelope + (depth + 0.7) * ripple
        context = self.band_context(torch.stack([gate, shift, ripple, (x - drawn) / 2], dim=-1))
        own_gate, own_shift = self.band_out(F.relu(self.band_hidden(band) + context)).unbind(dim=-1)
        # Where the direct sound stands out, it is kept. Elsewhere the network draws what it expects.
        dry = torch.lerp(drawn, x + shift + own_shift, (gate + own_gate).float().sigmoid())
        return Estimate(dry + loudness + mel - level, pitch_hz, logits, voicing_logit[..., 0])

    def _best_pitch(self, logits: Tensor, voicing: Tensor) -> Tensor:
        """Returns the Viterbi path in Hz, [batch, frames]. Unvoiced frames have no say in it."""
        steps = torch.arange(logits.shape[-1], device=logits.device)
        costs = (_JUMP_COST * (steps[:, None] - steps).abs()).clamp(max=_MAX_JUMP_COST)
        scores = logits.log_softmax(dim=-1) * voicing
        total, sources = scores[:, 0], []
        for score in scores.unbind(dim=1)[1:]:
            best, source = (total[:, None] - costs).max(dim=-1)
            total = best + score
            sources.append(source)
        path = [total.argmax(dim=-1, keepdim=True)]
        for source in reversed(sources):
            path.append(source.gather(1, path[-1]))
        votes = F.one_hot(torch.cat(path[::-1], dim=1), len(steps))
        return smooth(self.pitch.refine(logits, votes)[0].log()).exp()


def log_rms(level: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Returns the log of the RMS of log magnitudes, and keeps the dimensions."""
    return ((2 * level).logsumexp(dim=dims, keepdim=True) - math.log(math.prod(level.shape[d] for d in dims))) / 2


def _band_features(x: Tensor, colour: Tensor) -> Tensor:
    """Returns each band's place, its level, and its height above its mean, its noise and the stretches around it.

    The result is [batch, frames, mels, features].
    """
    num_frames, before, after = x.shape[1], -_STRETCHES[0][0], _STRETCHES[-1][1]
    noise = x.kthvalue(1 + int(_NOISE_QUANTILE * num_frames), dim=1, keepdim=True).values
    magnitude = F.pad(x.exp().mT, (before, after), mode="replicate")
    heights = []
    for start, end in _STRETCHES:
        mean = F.avg_pool1d(magnitude, end - start, 1).narrow(2, before + start, num_frames).mT
        heights.append(((x - mean.log()) / 2).tanh())
    place = torch.linspace(-1, 1, x.shape[2], device=x.device).expand_as(x)
    return torch.stack([place, x / 3 + 1, (x - colour) / 2 + 1, 2 * ((x - noise) / 3).tanh() - 1, *heights], dim=-1)
