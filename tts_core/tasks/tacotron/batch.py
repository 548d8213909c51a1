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
from tts_core.models.layers import token_of_frame
from tts_core.models.tacotron.model import Text
from tts_core.specs.tacotron import TacotronSpec


class TacotronBatch(NamedTuple):
    text: Text
    mel: Tensor
    """[batch, frames, mels]"""
    num_frames: Tensor
    spoken: Tensor | None = None
    """The index of the token that is spoken in each frame, [batch, frames], for aligned cuts."""


@dataclass(frozen=True)
class TacotronCollator:
    spec: TacotronSpec
    on_the_fly: bool
    aligned: bool = False

    def __post_init__(self) -> None:
        # Their texts may begin with a space of their own, which an alignment does not tell from the opening silence.
        if self.aligned and (frontend := self.spec.tokenizer.config.frontend) in ("pinyin", "sentencepiece"):
            raise UserError(f"--duration-guidance-weight needs the char, byte or espeak front end, not {frontend}")

    def __call__(self, cuts: Sequence[Cut]) -> TacotronBatch:
        if not self.on_the_fly and (forced := next(filter(is_teacher_forced, cuts), None)):
            raise UserError(f"cut {forced.id} has a teacher-forced mel, for a vocoder: use another --manifest-dir")
        batch, voices = self._speech(cuts), torch.tensor([self.spec.voice_of(speaker_of(cut)) for cut in cuts])
        if batch.durations is None:
            return TacotronBatch(Text(batch.ids, batch.num_tokens, voices), batch.mel, batch.num_frames)
        # An aligned text has a space at each end, which Tacotron's has not. The first token takes the opening silence,
        # and the end-of-text token the closing one.
        text = Text(batch.ids[:, 1:-1], batch.num_tokens - 2, voices)
        spoken = (token_of_frame(batch.durations, batch.mel.shape[1]) - 1).clamp(min=0)
        return TacotronBatch(text, batch.mel, batch.num_frames, spoken.minimum(text.num_tokens[:, None]))

    def check(self, cut: Cut) -> None:
        self._speech.check(cut)

    @property
    def _speech(self) -> SpeechCollator:
        return SpeechCollator(self.spec.tokenizer, self.spec.mel, self.on_the_fly, aligned=self.aligned)
