"""Sentences and phrases among token ids: where to cut a long text, and the features that intonation depends on."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.onnx_export.symbols import spaced
from tts_core.text import phrasing
from tts_core.text.vocabulary import SPACE

MAX_CHUNK_TOKENS = 256
"""About 16 s of speech. Attention takes time and memory with the square of a chunk's length."""
_MIN_CHUNK_TOKENS = 48


class Phrases:
    def __init__(self, tokens: Sequence[str]) -> None:
        def among(marks: frozenset[str]) -> Tensor:
            return torch.tensor([token in marks for token in tokens]).long()

        self._space = tokens.index(SPACE)
        self._ends_phrase, self._ends_sentence = among(phrasing.PHRASE_MARKS), among(phrasing.SENTENCE_MARKS)
        self._asks, self._exclaims = among(phrasing.QUESTION_MARKS), among(phrasing.EXCLAMATION_MARKS)
        self._reaches = torch.from_numpy(phrasing.REACHES).float()

    def cut(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the first chunk and the rest, each with a space at both ends. A lone space means that none is left.

        A cut falls at the last end of a sentence that fits, or failing that of a phrase, or of a word.
        """
        length, window = tokens.shape[0], tokens[:MAX_CHUNK_TOKENS]
        place = torch.arange(window.shape[0])
        ends_word = (F.pad(window[1:], (0, 1), value=-1) == self._space).long()
        pause = 3 * ends_word + self._ends_phrase[window] + self._ends_sentence[window]
        allowed = (place >= _MIN_CHUNK_TOKENS) & (place < length - _MIN_CHUNK_TOKENS)
        best = ((pause * MAX_CHUNK_TOKENS + place) * allowed.long()).float().argmax() + 1
        end = torch.where(torch.ones_like(best) * length > MAX_CHUNK_TOKENS, best, MAX_CHUNK_TOKENS)
        return spaced(tokens[:end], self._space), spaced(tokens[end:], self._space)

    def features(self, tokens: Tensor) -> Tensor:
        """Returns what `phrasing_features` does for the tokens' strings."""
        after_phrase_start, before_phrase_end, phrase_end = self._positions(self._ends_phrase[tokens])
        after_start, before_end, end = self._positions(self._ends_sentence[tokens])
        is_closed, is_question, is_exclamation = (
            table[tokens[end]].float()[:, None] for table in (self._ends_sentence, self._asks, self._exclaims)
        )
        features = [
            after_phrase_start,
            before_phrase_end * (phrase_end != end).float()[:, None],
            after_start,
            before_end * is_closed,
            before_end * is_question,
            after_start * is_question,
            is_question,
            is_exclamation,
        ]
        return torch.cat(features, dim=1)

    def _positions(self, is_mark: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        index, is_end = torch.arange(is_mark.shape[0]), F.pad(is_mark[:-1], (0, 1), value=1)
        ends, part = index[is_end > 0], is_end.cumsum(dim=0) - is_end
        start, end = F.pad(ends + 1, (1, 0))[part], ends[part]
        after, before = ((-far.float()[:, None] / self._reaches).exp() for far in (index - start, end - index))
        return after, before, end
