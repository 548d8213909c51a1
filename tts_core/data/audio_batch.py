"""Batches of waveforms, for the vocoders and the codec."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor

from tts_core.data.crops import Cropping
from tts_core.data.features import cut_audio


class AudioBatch(NamedTuple):
    audio: Tensor
    """[batch, samples], padded with zeros to a whole number of frames."""
    num_samples: Tensor


@dataclass(frozen=True)
class AudioCollator:
    sample_rate: int
    hop_length: int
    crop_frames: int
    """The length of a training crop. Shorter clips are padded to it."""

    @property
    def cropping(self) -> Cropping:
        """Returns the cropping for the training loader. `crops.first_frame` gives the frame at which a crop starts."""
        return Cropping(self.crop_frames, self.hop_length / self.sample_rate)

    def __call__(self, cuts: Sequence[Cut]) -> AudioBatch:
        audios = [cut_audio(cut, self.sample_rate) for cut in cuts]
        size = self.hop_length * max(self.crop_frames, *(math.ceil(len(each) / self.hop_length) for each in audios))
        padded = torch.stack([F.pad(each, (0, size - len(each))) for each in audios])
        return AudioBatch(padded, torch.tensor([len(each) for each in audios]))
