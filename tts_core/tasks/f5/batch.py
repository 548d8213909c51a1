"""Batches for each kind of F5 model, including those that have pitch conditioning or read semantic tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from lhotse.cut import Cut
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.audio.config import MelConfig
from tts_core.data.crops import Cropping, first_frame
from tts_core.data.loader import Collate
from tts_core.data.manifests import speaker_of
from tts_core.data.pitch import stored_pitch
from tts_core.data.speech_batch import SpeechBatch, SpeechCollator, alignment, collate_speech, tokens_in_crop
from tts_core.models.f5.intonation import pitch_range
from tts_core.models.f5.text import Text, token_frames, with_fillers
from tts_core.models.layers import pad_to
from tts_core.semantic.cuts import cut_tokens
from tts_core.semantic.token_spec import TokenSpec
from tts_core.specs.f5 import BaseF5Spec, TokenF5Spec
from tts_core.specs.speakers import Speakers
from tts_core.text.phrasing import phrasing_features, phrasing_of_one_sentence


def collator_for(spec: BaseF5Spec, on_the_fly: bool) -> Collate[SpeechBatch]:
    aligned = spec.arch.conditioning == "aligned"
    if isinstance(spec, TokenF5Spec):
        speech: SpeechCollator | TokenCollator = TokenCollator(spec.tokens, spec.mel, on_the_fly, aligned)
    else:
        assert spec.text_tokenizer
        speech = SpeechCollator(spec.text_tokenizer, spec.mel, on_the_fly, aligned=aligned)
    return PitchCollator(speech, spec.speakers) if spec.arch.pitch else speech


def text_of(batch: SpeechBatch) -> Text:
    return Text(batch.ids, batch.num_tokens, batch.durations, batch.phrasing, batch.speaker)


def cropping_for(spec: BaseF5Spec, duration_s: float) -> Cropping | None:
    """Only an aligned model can train on crops: without durations, the words in a crop are unknown."""
    num_frames = round(duration_s / spec.mel.frame_shift_s) if spec.arch.conditioning == "aligned" else 0
    return Cropping(num_frames, spec.mel.frame_shift_s) if num_frames else None


@dataclass(frozen=True)
class PitchCollator:
    """Adds the pitch and any speakers to a batch of aligned cuts. Level and phrasing are taken before cropping."""

    speech: "SpeechCollator | TokenCollator"
    speakers: Speakers | None = None

    def __call__(self, cuts: Sequence[Cut]) -> SpeechBatch:
        batch, pitches, levels, phrasings = self.speech(cuts), [], [], []
        for cut, num_frames in zip(cuts, batch.num_frames.tolist(), strict=True):
            pitch, (phrasing, frames) = stored_pitch(cut), self._phrasing_and_frames(cut, num_frames)
            found = pitch_range(pitch)
            # A few stray voiced frames have no level to be relative to, so they count as unvoiced.
            pitches.append(pitch[first_frame(cut) :][:num_frames] * bool(found))
            levels.append(found.level if found else 0.0)
            kept, _ = tokens_in_crop(cut, frames, num_frames)
            phrasings.append(torch.from_numpy(phrasing[kept]))
        return batch._replace(
            pitch=pad_to(pad_sequence(pitches, batch_first=True), batch.mel.shape[1]),
            pitch_level=torch.tensor(levels),
            phrasing=pad_sequence(phrasings, batch_first=True),
            speaker=torch.tensor([self.speakers.row_of(speaker_of(cut)) for cut in cuts]) if self.speakers else None,
        )

    def check(self, cut: Cut) -> None:
        self.speech.check(cut)

    def _phrasing_and_frames(self, cut: Cut, num_frames: int) -> tuple[np.ndarray, Tensor]:
        if isinstance(self.speech, TokenCollator):
            ids, durations = self.speech.timed_ids(cut, num_frames)
            return phrasing_of_one_sentence(len(ids)), durations
        tokens, frames = alignment(cut)
        return phrasing_features(tokens), torch.tensor(frames)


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

    def check(self, cut: Cut) -> None:
        cut_tokens(cut, self.tokens)

    def ids_and_durations(self, cut: Cut, num_frames: int) -> tuple[Tensor, Tensor]:
        ids, frames = self.timed_ids(cut, num_frames)
        kept, durations = tokens_in_crop(cut, frames, num_frames)
        return ids[kept] if self.aligned else with_fillers(ids[kept], durations), durations

    def timed_ids(self, cut: Cut, num_frames: int) -> tuple[Tensor, Tensor]:
        """Returns the tokens of the whole cut, even for a crop, and the frames of each."""
        ids = cut_tokens(cut, self.tokens)
        frames = token_frames(len(ids), self.tokens.frames_per_token(self.mel))
        frames[-1] += first_frame(cut) + num_frames  # the last token takes whatever frames are left
        return ids, frames
