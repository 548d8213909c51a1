"""Crops of dry speech, with the mel and the pitch that the cleaner learns to recover."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import log_mel, mel_filters
from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.audio.resampling import resample
from tts_core.data.features import cut_audio

CROP_FRAMES = 256
_SPEEDS = (0.9, 1.2)  # each cut is played at a speed of its own, which makes it a speaker of another size
_SILENCE_S = (0.1, 0.4)  # before and after a cut, where its echo rings on
_EMPTY_BAND = 7.5  # in nats below the strongest band


class DryBatch(NamedTuple):
    audio: Tensor
    """[batch, CROP_FRAMES * hop], from cuts with an RMS of 1."""
    mel: Tensor
    """[batch, CROP_FRAMES, mels]"""
    pitch_hz: Tensor
    """[batch, CROP_FRAMES], and 0 where unvoiced."""
    is_recorded: Tensor
    """[batch, mels]. It is false above the recording's band, where the true mel is unknown."""


class DryCollator:
    """Keeps each cut's analysis, which takes longer than an update does. So use it without loader workers."""

    def __init__(self, mel: MelConfig) -> None:
        self._mel = mel
        self._analysed: dict[tuple[str, float], DryBatch] = {}

    def __call__(self, cuts: Sequence[Cut]) -> DryBatch:
        return DryBatch(*map(torch.stack, zip(*map(self._crop, cuts), strict=True)))

    def _crop(self, cut: Cut) -> DryBatch:
        if (key := (cut.id, cut.duration)) not in self._analysed:
            self._analysed[key] = self._analysis(cut)
        audio, mel, pitch_hz, is_recorded = self._analysed[key]
        start, hop = int(torch.randint(len(mel) - CROP_FRAMES, ())), self._mel.hop_length
        frames, samples = slice(start, start + CROP_FRAMES), slice(start * hop, (start + CROP_FRAMES) * hop)
        return DryBatch(audio[samples].float(), mel[frames].float(), pitch_hz[frames], is_recorded)

    def _analysis(self, cut: Cut) -> DryBatch:
        rate, speed = self._mel.sample_rate, random.Random(cut.id).uniform(*_SPEEDS)
        audio = resample(cut_audio(cut, cut.sampling_rate), round(cut.sampling_rate * speed), rate)
        audio = F.pad(audio / (audio.std() + 1e-6), [round(each * rate) for each in _SILENCE_S])
        audio = F.pad(audio, (0, max(0, CROP_FRAMES * self._mel.hop_length - len(audio))))
        mel = log_mel(audio, self._mel)
        spectrum = mel.logsumexp(dim=0) - mel_filters(self._mel, mel.device).sum(dim=0).log()
        is_recorded = spectrum.flip(0).cummax(dim=0).values.flip(0) > spectrum.max() - _EMPTY_BAND
        return DryBatch(audio.half(), mel.half(), pitch_of_mel_frames(audio, self._mel, len(mel)), is_recorded)
