"""Batches for a vocoder: waveforms, with an acoustic model's teacher-forced mels if the cuts have them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.mel import MAGNITUDE_FLOOR
from tts_core.base.errors import UserError
from tts_core.data.audio_batch import AudioCollator
from tts_core.data.features import cut_mel, is_teacher_forced, stored_mel


class VocoderBatch(NamedTuple):
    audio: Tensor
    """[batch, samples], padded with zeros to a whole number of frames."""
    num_samples: Tensor
    mel: Tensor | None
    """The generator's input [batch, samples / hop, mels] if the batch has teacher-forced cuts, and otherwise None."""


@dataclass(frozen=True)
class VocoderCollator:
    audio: AudioCollator
    mel: MelConfig

    def __call__(self, cuts: Sequence[Cut]) -> VocoderBatch:
        audio, num_samples = self.audio(cuts)
        if not any(map(is_teacher_forced, cuts)):
            return VocoderBatch(audio, num_samples, None)
        size = audio.shape[1] // self.mel.hop_length
        return VocoderBatch(audio, num_samples, torch.stack([self._mel(cut, size) for cut in cuts]))

    def _mel(self, cut: Cut, size: int) -> Tensor:
        """Returns the cut's mel, padded with silence to [size, mels]."""
        if is_teacher_forced(cut) and (stored := stored_mel(cut)) and stored != self.mel:
            raise UserError(
                f"cut {cut.id} has a teacher-forced {stored.name} mel, and this vocoder takes the {self.mel.name} mel: "
                f"fine-tune another, or train a new one with --mel {stored.name}"
            )
        frames = cut_mel(cut, self.mel, on_the_fly=not is_teacher_forced(cut))
        return F.pad(frames, (0, 0, 0, size - len(frames)), value=math.log(MAGNITUDE_FLOOR))
