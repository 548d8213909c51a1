"""The steps that each piece of a corpus goes through: tokenising, tracking its pitch, and forced alignment."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from lhotse.cut import Cut
from safetensors.torch import load

from tts_core.audio.config import MelConfig
from tts_core.data.config import DataConfig
from tts_core.data.features import num_frames
from tts_core.data.manifests import cut_line, language_of, transcript, with_custom
from tts_core.data.pitch import with_pitch
from tts_core.data.speech_batch import ALIGNMENT, SpeechCollator
from tts_core.models.aligner import Aligner
from tts_core.specs.f5 import AlignerSpec
from tts_core.tasks.aligner.suspects import Suspect
from tts_core.text.frontends.espeak_library import holding_espeak
from tts_core.text.frontends.espeak_reading import UnreadableText
from tts_core.text.vocabulary import describe

MAX_CUT_S = 60.0
"""The longest cut to align. Monotonic alignment search takes time and memory quadratic in the length."""
_TOKENS = "tokens_to_align"


class Piece(NamedTuple):
    cuts: list[Cut]
    """The cuts that can be aligned, each with its tokens."""
    left_out: list[Suspect]


class TokenizedCollator(SpeechCollator):
    """Collates the cuts of a `Piece`, which need not be read again."""

    def tokens(self, cut: Cut) -> list[str]:
        return cut.custom[_TOKENS]


@holding_espeak()
def tokenized(collate: SpeechCollator, cuts: list[Cut]) -> Piece:
    by_language = sorted(range(len(cuts)), key=lambda index: language_of(cuts[index]) or "")  # changing voice is slow
    found = {index: _tokens_or_fault(cuts[index], collate) for index in by_language}
    piece = Piece([], [])
    for index, cut in enumerate(cuts):
        if isinstance(outcome := found[index], str):
            piece.left_out.append(_suspect(cut, math.inf, f"left out: {outcome}"))
        else:
            piece.cuts.append(with_custom(cut, {_TOKENS: outcome}))
    return piece


def _tokens_or_fault(cut: Cut, collate: SpeechCollator) -> list[str] | str:
    if cut.duration > MAX_CUT_S:
        return f"longer than {MAX_CUT_S:g} s"
    try:
        tokens = collate.tokens(cut)
    except UnreadableText as error:
        return str(error)
    if len(tokens) > num_frames(cut.duration, collate.mel):
        return "more tokens than frames"
    if unknown := [token for token in dict.fromkeys(tokens) if token not in collate.tokenizer.vocabulary]:
        return f"the vocabulary lacks {describe(unknown)}"
    return tokens


def with_pitches(mel: MelConfig, piece: Piece) -> Piece:
    return piece._replace(cuts=[with_pitch(cut, mel) if cut.has_recording else cut for cut in piece.cuts])


class AlignedPiece(NamedTuple):
    lines: list[bytes]
    """The aligned cuts, as lines of a manifest."""
    suspects: list[Suspect]
    """One for each line, followed by those of the cuts that are left out."""


@dataclass(frozen=True)
class PieceAligner:
    spec: AlignerSpec
    weights: bytes
    """In the safetensors format. Tensors would be sent to other processes through shared memory, one file each."""
    limits: DataConfig
    """The limits on the size of a batch."""
    is_dry: bool
    """Whether the corpus is the one that the aligner takes for dry, which needs no room front end."""
    device: torch.device

    @torch.no_grad()
    def __call__(self, piece: Piece) -> AlignedPiece:
        model = Aligner(self.spec.arch, self.spec.tokenizer.vocabulary.tokens).eval()
        model.load_state_dict(load(self.weights))
        model.to(self.device)
        collate = TokenizedCollator(self.spec.tokenizer, self.spec.mel)
        found: dict[int, tuple[list[int], float]] = {}
        for batch in self.limits.batches_by_length(piece.cuts):
            inputs = collate([piece.cuts[index] for index in batch])[:4]
            mel, frames, ids, num_tokens = (tensor.to(self.device, non_blocking=True) for tensor in inputs)
            features = model.features(mel, frames, self.is_dry)
            alignment = model.align_features(features, frames, ids, num_tokens)
            misfits = model.gain_without_text(features, frames, alignment)
            found.update(zip(batch, zip(alignment.durations.tolist(), misfits.tolist(), strict=True), strict=True))
        lines = [cut_line(_aligned(cut, found[index][0])) for index, cut in enumerate(piece.cuts)]
        suspects = [_suspect(cut, found[index][1]) for index, cut in enumerate(piece.cuts)]
        return AlignedPiece(lines, suspects + piece.left_out)


def _aligned(cut: Cut, padded_durations: list[int]) -> Cut:
    custom = dict(cut.custom)
    tokens = custom.pop(_TOKENS)
    return replace(cut, custom=custom | {ALIGNMENT: list(zip(tokens, padded_durations, strict=False))})


def _suspect(cut: Cut, misfit: float, note: str = "") -> Suspect:
    audio = str(cut.recording.sources[0].source) if cut.has_recording else ""
    return Suspect(misfit, cut.id, note, transcript(cut), audio, cut.start, round(cut.end, 6))
