"""Batches for an F5 model that reads semantic tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

from lhotse.cut import Cut
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.data.crops import first_frame
from tts_core.data.speech_batch import SpeechBatch, collate_speech, tokens_in_crop
from tts_core.models.f5.text import token_frames, with_fillers
from tts_core.semantic.cuts import cut_tokens
from tts_core.semantic.token_spec import TokenSpec


@dataclass(frozen=True)
class TokenCollator:
    """Collates cuts with semantic tokens in place of text. The tokens have a fixed rate, so they need no aligner."""

    tokens: TokenSpec
    mel: MelConfig
    on_the_fly: bool = False
    aligned: bool = False
    """Whether to return the tokens with their durations, rather than with filler tokens between them."""

    def __call__(self, cuts: Sequence[Cut]) -> SpeechBatch:
        return collate_speech(self, cuts)

    def ids_and_durations(self, cut: Cut, num_frames: int) -> tuple[Tensor, Tensor]:
        ids = cut_tokens(cut, self.tokens)
        frames = token_frames(len(ids), self.tokens.frames_per_token(self.mel))
        frames[-1] += first_frame(cut) + num_frames  # the last token takes whatever frames are left
        kept, durations = tokens_in_crop(cut, frames, num_frames)
        return ids[kept] if self.aligned else with_fillers(ids[kept], durations), durations
