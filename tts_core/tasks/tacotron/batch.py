"""Collating cuts into batches for Tacotron."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from lhotse.cut import Cut
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.data.features import is_teacher_forced
from tts_core.data.manifests import speaker_of
from tts_core.data.speech_batch import SpeechCollator
from tts_core.models.tacotron.model import Text
from tts_core.specs.tacotron import TacotronSpec


class TacotronBatch(NamedTuple):
    text: Text
    mel: Tensor
    """[batch, frames, mels]"""
    num_frames: Tensor


@dataclass(frozen=True)
class TacotronCollator:
    spec: TacotronSpec
    on_the_fly: bool

    def __call__(self, cuts: Sequence[Cut]) -> TacotronBatch:
        if not self.on_the_fly and (forced := next(filter(is_teacher_forced, cuts), None)):
            raise UserError(f"cut {forced.id} has a teacher-forced mel, for a vocoder: use another --manifest-dir")
        batch = SpeechCollator(self.spec.tokenizer, self.spec.mel, self.on_the_fly)(cuts)
        voices = torch.tensor([self.spec.voice_of(speaker_of(cut)) for cut in cuts])
        return TacotronBatch(Text(batch.ids, batch.num_tokens, voices), batch.mel, batch.num_frames)

    def check(self, cut: Cut) -> None:
        SpeechCollator(self.spec.tokenizer, self.spec.mel).check(cut)
