"""Cuts as chats, with the places at which the LM's guess counts."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import torch
from lhotse.cut import Cut
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.checkpoint.speech_lm import LmSpec
from tts_core.data.manifests import transcript
from tts_core.data.semantic import cut_tokens
from tts_core.errors import UserError
from tts_core.seeds import derive_seed
from tts_core.text.joining import join_texts
from tts_core.text.tokenizer import normalize


class ChatBatch(NamedTuple):
    ids: Tensor
    """[batch, ids], padded on the right, where causal attention needs no mask."""
    places: Tensor
    """[targets]: indices into the flattened `ids` of those that a speech token or the end follows."""
    targets: Tensor
    """[targets]"""


@dataclass(frozen=True)
class ChatCollator:
    spec: LmSpec
    context_length: float
    paired_share: float = 0.0

    def __call__(self, cuts: Sequence[Cut]) -> ChatBatch:
        # Whole batches are paired or not, so that their rows stay alike in length.
        paired = random.Random(derive_seed(*(cut.id for cut in cuts))).random() < self.paired_share
        chats = [self._chat(group) for group in (_pairs(cuts) if paired else [[cut] for cut in cuts])]
        ids = pad_sequence([each for each, _ in chats], batch_first=True, padding_value=self.spec.chat.end_id)
        in_speech_turn = pad_sequence([each for _, each in chats], batch_first=True).flatten()
        targets = in_speech_turn.nonzero()[:, 0]
        return ChatBatch(ids, targets - 1, ids.flatten()[targets])

    def _chat(self, cuts: Sequence[Cut]) -> tuple[Tensor, Tensor]:
        """The ids, and which of them are targets."""
        chat, name = self.spec.chat, " with ".join(f"cut {cut.id}" for cut in cuts)
        text = reduce(join_texts, (normalize(transcript(cut), self.spec.text) for cut in cuts))
        tokens = torch.cat([cut_tokens(cut, self.spec.tokens) for cut in cuts]).tolist()
        try:
            ids = [*chat.ids(text, tokens), chat.end_id]
        except UserError as error:
            raise UserError(f"{name}: {error}") from error
        if len(ids) > self.context_length:
            raise UserError(
                f"{name} takes {len(ids)} tokens, and the LM holds {self.context_length}: lower --filter-max-duration"
            )
        return torch.tensor(ids), torch.arange(len(ids)) >= len(ids) - len(tokens) - 1


def _pairs(cuts: Sequence[Cut]) -> list[list[Cut]]:
    """Cuts with no speaker, or with no partner, stay alone."""
    speakers = defaultdict(list)
    for number, cut in enumerate(cuts):
        speaker = cut.supervisions[0].speaker if cut.supervisions else None
        speakers[speaker or number].append(cut)
    return [own[first : first + 2] for own in speakers.values() for first in range(0, len(own), 2)]
