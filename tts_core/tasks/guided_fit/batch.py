"""The mels of whole cuts, with the pitch and the envelope that the vocoder learns to predict from them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import log_mel
from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.data.features import cut_audio
from tts_core.models.guided_fit import envelope_config


class AnalysedBatch(NamedTuple):
    mel: Tensor
    """[batch, frames, mels]"""
    pitch_hz: Tensor
    """[batch, frames, 1], and 0 where unvoiced."""
    envelope: Tensor
    """[batch, frames, 2 * bands]"""
    num_frames: Tensor


class AnalysingCollator:
    """Keeps each cut's analysis, which takes longer than an update does. So use it without loader workers."""

    def __init__(self, mel: MelConfig) -> None:
        self._mel = mel
        self._analysed: dict[tuple[str, float], list[Tensor]] = {}

    def __call__(self, cuts: Sequence[Cut]) -> AnalysedBatch:
        mels, pitches, envelopes = (list(each) for each in zip(*map(self._analysis, cuts), strict=True))
        mel, pitch_hz, envelope = (pad_sequence(each, batch_first=True) for each in (mels, pitches, envelopes))
        return AnalysedBatch(mel, pitch_hz, envelope, torch.tensor([len(each) for each in mels]))

    def _analysis(self, cut: Cut) -> list[Tensor]:
        key, hop = (cut.id, cut.duration), self._mel.hop_length
        if key not in self._analysed:
            audio = cut_audio(cut, self._mel.sample_rate)
            mel = log_mel(audio, self._mel)
            from_first_centre = F.pad(audio[0 if self._mel.centered else hop // 2 :], (0, hop))
            envelope = log_mel(from_first_centre, envelope_config(self._mel))[: 2 * len(mel)]
            pitch_hz = pitch_of_mel_frames(audio, self._mel, len(mel))
            self._analysed[key] = [mel, pitch_hz[:, None], envelope.reshape(len(mel), -1)]
        return self._analysed[key]
