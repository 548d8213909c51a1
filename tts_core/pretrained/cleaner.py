"""Taking noise and echo out of a recording of speech, with the cleaner of a base."""

import math
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.condition import Condition
from tts_core.audio.mel import log_mel
from tts_core.audio.resampling import resample, resample_input
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.weights import load_weights
from tts_core.models.cleaner import Cleaner
from tts_core.pretrained import shipped
from tts_core.pretrained.vocoders import load_vocoder
from tts_core.specs.cleaner import CleanerSpec

CLEANER, VOCODER = "cleaner", "vocoder"
"""The folders of a base that cleaning needs."""
_JUDGED_S = 2.0  # a shorter clip often seems to echo when it does not
_PIECE_S = 30  # which bounds the memory
_NO_SPEECH_DB = -10.0  # of SNR, which only a steady sound comes below
_NEIGHBOURS, _HEADROOM_NATS = (3, 5), 0.5  # in frames and bands, over which an echo's notches are filled


def has_speech(condition: Condition) -> bool:
    """Returns whether anything rises and falls above the steady noise. If not, the cleaner would only invent."""
    return condition.band_hz > 0 and condition.snr_db > _NO_SPEECH_DB and "silent" not in condition.faults


def shows_a_room(condition: Condition, duration_s: float) -> bool:
    """Returns whether one clip, with no others to go by, needs cleaning."""
    return duration_s >= _JUDGED_S and condition.needs_cleaning and has_speech(condition)


class RoomRemover:
    """Estimates the dry mel, and vocodes it. It runs on the CPU, and keeps the timing."""

    def __init__(self, base: Path = shipped.BASE) -> None:
        bundle = read_bundle(base / CLEANER)
        spec = CleanerSpec.of(bundle)
        with torch.random.fork_rng(devices=[]):
            self._model = Cleaner(spec.arch, spec.mel).eval()
            self._vocoder = load_vocoder(str(base / VOCODER), spec.mel)
        load_weights(self._model, bundle.weights, bundle.source)
        self._mel, self.sample_rate = spec.mel, spec.mel.sample_rate

    @torch.no_grad()
    def __call__(self, audio: Tensor, sample_rate: int) -> Tensor:
        """Maps `audio` [samples] to as many samples, at about the same level."""
        heard = log_mel(resample_input(audio - audio.mean(), sample_rate, self.sample_rate), self._mel)
        pieces = heard.tensor_split(math.ceil(len(heard) * self._mel.frame_shift_s / _PIECE_S))
        mel = torch.cat([self._dry_mel(piece[None]) for piece in pieces], dim=1)
        dry = resample(self._vocoder(mel.mT)[0, 0], self.sample_rate, sample_rate)
        return F.pad(dry, (0, len(audio) - len(dry)))

    def _dry_mel(self, heard: Tensor) -> Tensor:
        """Both mels are [1, frames, mels]."""
        # A room only adds sound. Without this ceiling, the network would invent the bands that a recording lacks.
        ceiling = F.max_pool2d(heard, _NEIGHBOURS, 1, [size // 2 for size in _NEIGHBOURS]) + _HEADROOM_NATS
        return self._model(heard).mel.minimum(ceiling)
