"""Batches for the speech LM: cuts in the chat template, with the positions at which the loss is computed."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from lhotse.cut import Cut
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.data.manifests import language_of, transcript
from tts_core.data.speech_batch import alignment, is_aligned
from tts_core.semantic.cuts import cut_tokens
from tts_core.specs.speech_lm import LmSpec
from tts_core.tasks.speech_lm.config import LmConfig
from tts_core.tasks.speech_lm.letters import timed_words, with_swapped_endings
from tts_core.tasks.speech_lm.words import SpeechSegment, WordAligner, spliced
from tts_core.text.joining import join_texts
from tts_core.text.tokenizer import normalize

_LETTER_GUIDES = 3


class ChatBatch(NamedTuple):
    ids: Tensor
    """The input ids [batch, ids], padded on the right, where causal attention needs no padding mask."""
    places: Tensor
    """Indices [targets] into the flattened `ids`: the positions whose next token is a speech token or the end token."""
    targets: Tensor
    """The next token at each of those positions, [targets]."""
    guides: Tensor | None
    """The targets of guided attention, [targets, heads]: the positions in the row of the text being spoken, and of
    what follows it. That is the next word, or for aligned cuts the next two pieces of text."""


def with_token_noise(batch: ChatBatch, share: float, end_id: int) -> ChatBatch:
    """Replaces that share of the speech tokens in the input by others of the batch. The targets stay as they are."""
    true = batch.targets
    others = true[torch.randint_like(true, len(true))]
    replaced = (torch.rand(len(true), device=true.device) < share) & (true != end_id) & (others != end_id)
    ids = batch.ids.flatten().scatter(0, batch.places + 1, others.where(replaced, true))
    return batch._replace(ids=ids.view_as(batch.ids))


def utterance_of(cut: Cut, spec: LmSpec) -> SpeechSegment:
    piece = SpeechSegment(_text_of(cut, spec), cut_tokens(cut, spec.tokens))
    try:
        spec.chat.check(piece.text)
    except UserError as error:
        raise UserError(f"cut {cut.id}: {error}") from error
    if not 0 < (count := len(piece.text.split())) <= len(piece.tokens):
        raise UserError(f"cut {cut.id} has {count} words for {len(piece.tokens)} tokens: check its transcript")
    return piece


def _text_of(cut: Cut, spec: LmSpec) -> str:
    if not spec.phonemizer:
        return normalize(transcript(cut), spec.text)
    phonemes = (
        alignment(cut)[0] if is_aligned(cut) else spec.phonemizer.in_language(language_of(cut)).tokens(transcript(cut))
    )
    return "".join(phonemes).strip()


@dataclass(frozen=True)
class ChatCollator:
    spec: LmSpec
    config: LmConfig
    context_length: float
    word_aligner: WordAligner | None = None
    aligned: bool = False
    """Time the words, and their letters, by the cuts' alignments."""

    def __call__(self, cuts: Sequence[Cut]) -> ChatBatch:
        rows = list(self._rows(cuts))
        tokens = [torch.cat([piece.tokens for piece in row]).tolist() for row in rows]
        texts, chat = [reduce(join_texts, (piece.text for piece in row)) for row in rows], self.spec.chat
        chats = [torch.tensor([*chat.ids(text, own), chat.end_id]) for text, own in zip(texts, tokens, strict=True)]
        ids = pad_sequence(chats, batch_first=True, padding_value=chat.end_id)
        if ids.shape[1] > self.context_length:
            raise UserError(
                f"the batch of cut {max(cuts, key=lambda cut: cut.duration).id} takes {ids.shape[1]} tokens, and the "
                f"LM holds {self.context_length}: lower --filter-max-duration"
            )
        ends = [number * ids.shape[1] + len(each) for number, each in enumerate(chats)]
        targets = torch.cat([torch.arange(end - len(own) - 1, end) for end, own in zip(ends, tokens, strict=True)])
        guide = self._letter_guides if self.aligned else self._word_guides
        guides = torch.cat(list(map(guide, rows, chats))) if self.config.guidance_weight else None
        return ChatBatch(ids, targets - 1, ids.flatten()[targets], guides)

    def check(self, cut: Cut) -> None:
        utterance = utterance_of(cut, self.spec)
        if self.aligned:
            timed_words(cut, utterance)

    def _rows(self, cuts: Sequence[Cut]) -> Iterator[list[SpeechSegment]]:
        """Yields each row's segments: words if they can be timed, and otherwise whole utterances."""
        # Pairing is decided per batch, so that the rows of a batch stay similar in length.
        rng = random.Random(derive_seed(*(cut.id for cut in cuts)))
        paired_share = self.config.settled_paired_share(self.spec.reads_prompt)
        size, splices = 1 + (rng.random() < paired_share), rng.random() < self.config.spliced_share
        utterances, speakers = self._segments(cuts), defaultdict(list)
        # An LM that reads no prompt has no voice to keep, so it may splice the words of all speakers.
        mixes_speakers = splices and not self.spec.reads_prompt
        for number, cut in enumerate(cuts):
            # A cut with no speaker forms its own group.
            speakers[None if mixes_speakers else cut.supervisions[0].speaker or number].append(utterances[number])
        for own in speakers.values():
            if splices:
                own = spliced(with_swapped_endings(own, rng) if self.aligned else own, rng)
            for first in range(0, len(own), size):
                yield [piece for utterance in own[first : first + size] for piece in utterance]

    def _segments(self, cuts: Sequence[Cut]) -> list[list[SpeechSegment]]:
        wholes = [utterance_of(cut, self.spec) for cut in cuts]
        if self.aligned:
            return list(map(timed_words, cuts, wholes))
        return self.word_aligner(wholes) if self.word_aligner else [[each] for each in wholes]

    def _letter_guides(self, words: list[SpeechSegment], ids: Tensor) -> Tensor:
        chat, texts = self.spec.chat, list(accumulate((word.text for word in words), join_texts))
        pieces = chat.tokenizer.encode(f" {texts[-1]}", add_special_tokens=False)
        starts = [1 + len(text) - len(word.text) for text, word in zip(texts, words, strict=True)]
        letters = torch.cat([start + cast(Tensor, word.letters) for start, word in zip(starts, words, strict=True)])
        current = torch.searchsorted(torch.tensor([end for _, end in pieces.offsets]), letters, right=True)
        first_piece = ids.tolist().index(chat.end_id) - len(pieces)
        return first_piece + F.pad(current, (1, 0))[:, None] + torch.arange(_LETTER_GUIDES)

    def _word_guides(self, words: list[SpeechSegment], ids: Tensor) -> Tensor:
        chat = self.spec.chat
        sizes = [len(chat.tokenizer.encode(f" {word.text}", add_special_tokens=False)) for word in words]
        before_text = ids.tolist().index(chat.end_id) - sum(sizes) - 1
        starts = torch.tensor(list(accumulate([1, *sizes], initial=before_text)))
        durations = torch.tensor([1, *(len(word.tokens) for word in words)])
        return starts.unfold(0, 2, 1).repeat_interleave(durations, dim=0)
