"""Batches of mels with their tokens, for the aligner and F5."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.data import features
from tts_core.data.crops import first_frame
from tts_core.data.manifests import language_of, transcript
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.words import Tokenized

ALIGNMENT = "token_frames"
"""The custom field of an aligned cut: a list of [token, frames]."""
_CONTEXT_TOKENS = 16  # kept on each side of a crop, to cover the text blocks' receptive field


class SpeechBatch(NamedTuple):
    mel: Tensor
    """[batch, frames, mels]"""
    num_frames: Tensor
    ids: Tensor
    """[batch, tokens]"""
    num_tokens: Tensor
    durations: Tensor | None
    """Each token's duration in frames, [batch, tokens], for aligned cuts."""
    pitch: Tensor | None = None
    """Each frame's pitch in Hz, [batch, frames]. Only a model with pitch has this field and the next two."""
    pitch_level: Tensor | None = None
    """The mean pitch of each whole cut in semitones, [batch]."""
    phrasing: Tensor | None = None
    """Each token's place in its phrase and sentence, [batch, tokens, features]."""
    speaker: Tensor | None = None
    """Each cut's row in the table of a model with speaker vectors, [batch]."""


class SpeechSource(Protocol):
    """The interface that `collate_speech` needs from a collator."""

    @property
    def mel(self) -> MelConfig: ...

    @property
    def on_the_fly(self) -> bool: ...

    @property
    def aligned(self) -> bool: ...

    def ids_and_durations(self, cut: Cut, num_frames: int) -> tuple[Tensor, Tensor | None]: ...


@dataclass(frozen=True)
class SpeechCollator:
    tokenizer: Tokenizer
    mel: MelConfig
    on_the_fly: bool = False
    edge_silence: bool = False
    """Put a space at both ends of the text, to stand for the silence there."""
    aligned: bool = False
    """Take the tokens and their durations from the cuts' alignments."""

    def __call__(self, cuts: Sequence[Cut]) -> SpeechBatch:
        return collate_speech(self, cuts)

    def check(self, cut: Cut) -> None:
        """Raises the UserError that collating would raise about the cut's tokens. No audio or features are read."""
        self.ids_and_durations(cut, features.num_frames(cut.duration, self.mel))

    def tokens(self, cut: Cut) -> list[str]:
        tokens = self.tokenizer.in_language(language_of(cut)).tokens(transcript(cut))
        return with_silence(Tokenized(tokens, [])).tokens if self.edge_silence else tokens

    def ids_and_durations(self, cut: Cut, num_frames: int) -> tuple[Tensor, Tensor | None]:
        durations = None
        if self.aligned:
            tokens, frames = alignment(cut)
            kept, durations = tokens_in_crop(cut, torch.tensor(frames), num_frames)
            tokens = tokens[kept]
        elif len(tokens := self.tokens(cut)) > num_frames:
            raise UserError(f"cut {cut.id} has {len(tokens)} tokens for {num_frames} frames: check its transcript")
        try:
            return torch.tensor(self.tokenizer.vocabulary.ids(tokens), dtype=torch.long), durations
        except UserError as error:
            raise UserError(f"cut {cut.id}: {error}") from error


def is_aligned(cut: Cut) -> bool:
    return ALIGNMENT in (cut.custom or {})


def alignment(cut: Cut) -> tuple[Sequence[str], Sequence[int]]:
    if not is_aligned(cut):
        raise UserError(
            f"cut {cut.id} is not aligned: point --manifest-dir at the output of tts-core align, "
            "or train with --conditioning padded (F5) or --duration-guidance-weight 0 (Tacotron)"
        )
    tokens, frames = zip(*cut.custom[ALIGNMENT], strict=True)
    return tokens, frames


def collate_speech(collator: SpeechSource, cuts: Sequence[Cut]) -> SpeechBatch:
    mels = [features.cut_mel(cut, collator.mel, collator.on_the_fly) for cut in cuts]
    ids, durations = zip(
        *(collator.ids_and_durations(cut, len(mel)) for cut, mel in zip(cuts, mels, strict=True)), strict=True
    )
    return SpeechBatch(*_padded(mels), *_padded(ids), _padded(durations)[0] if collator.aligned else None)


def tokens_in_crop(cut: Cut, frames: Tensor, num_frames: int) -> tuple[slice, Tensor]:
    """Returns the slice of tokens that a crop keeps, and their durations within the crop.

    `frames` holds the duration of each token of the whole cut.
    """
    bounds = (F.pad(frames.cumsum(dim=0), (1, 0)) - first_frame(cut)).clamp(0, num_frames)
    durations = bounds.diff()
    in_crop = durations.nonzero()
    kept = slice(max(0, int(in_crop[0]) - _CONTEXT_TOKENS), int(in_crop[-1]) + 1 + _CONTEXT_TOKENS)
    return kept, durations[kept]


def _padded(items: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    return pad_sequence(list(items), batch_first=True), torch.tensor([len(item) for item in items])
