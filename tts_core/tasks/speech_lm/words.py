"""Word-level alignment of semantic tokens, for a corpus with so few distinct words that token counts suffice."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tts_core.base.errors import UserError
from tts_core.models.monotonic import monotonic_alignment_search

_ROUNDS = 3
_PARTS = 3  # states per word. With only one, the boundary between two identical words would be undefined
_PRIOR_COUNT = 0.1
_MIN_OCCURRENCES = 10  # the minimum mean count of a distinct word


class SpeechSegment(NamedTuple):
    text: str
    tokens: Tensor
    letters: Tensor | None = None
    """For a word of an aligned cut, the index in `text` that each token speaks. Silence lies just outside the text."""


def repeats_its_words(utterances: Sequence[SpeechSegment]) -> bool:
    """Returns whether the words occur often enough for a `WordAligner`."""
    words = [word for each in utterances for word in each.text.split()]
    return len(words) >= _MIN_OCCURRENCES * len(set(words))


class WordAligner:
    """Aligns words to tokens by Viterbi training.

    Starting from words of equal length, it alternates between counting each word's tokens and realigning by those
    counts.
    """

    def __init__(self, utterances: Sequence[SpeechSegment], num_codes: int) -> None:
        words = [word for each in utterances for word in each.text.split()]
        self._rows = {word: row for row, word in enumerate(dict.fromkeys(words), start=1)}  # row 0 is any other word
        if not repeats_its_words(utterances):
            raise UserError(
                f"the first {len(utterances)} cuts have {len(self._rows)} different words in {len(words)}, too many "
                "to time by counting: use cuts from tts-core align, or set --spliced-share and --guidance-weight to 0"
            )
        parts = [each.tokens.tensor_split(len(self._states(each))) for each in utterances]
        for _ in range(_ROUNDS):
            counts = torch.full((_PARTS * (1 + len(self._rows)), num_codes), _PRIOR_COUNT)
            for each, own in zip(utterances, parts, strict=True):
                for state, tokens in zip(self._states(each), own, strict=True):
                    counts[state] += tokens.bincount(minlength=num_codes)
            self._scores = (counts / counts.sum(dim=1, keepdim=True)).log()
            parts = self._parts(utterances)

    def __call__(self, utterances: Sequence[SpeechSegment]) -> list[list[SpeechSegment]]:
        """Splits each utterance into one segment per word."""
        return [
            [
                SpeechSegment(word, torch.cat(own[_PARTS * n : _PARTS * (n + 1)]))
                for n, word in enumerate(each.text.split())
            ]
            for each, own in zip(utterances, self._parts(utterances), strict=True)
        ]

    def _states(self, utterance: SpeechSegment) -> list[int]:
        return [_PARTS * self._rows.get(word, 0) + part for word in utterance.text.split() for part in range(_PARTS)]

    def _parts(self, utterances: Sequence[SpeechSegment]) -> list[tuple[Tensor, ...]]:
        """Returns, for each utterance, the tokens that are aligned to each state of each word."""
        for each in utterances:
            if len(each.tokens) < len(self._states(each)):  # no path would visit every part
                raise UserError(
                    f"{each.text[:60]!r} has {len(each.tokens)} tokens, and timing needs {_PARTS} a word: "
                    "check that transcript, or set --spliced-share and --guidance-weight to 0"
                )
        scores = [self._scores[self._states(each)][:, each.tokens] for each in utterances]
        num_states, num_tokens = torch.tensor([each.shape for each in scores]).T
        wide = [F.pad(each, (0, int(num_tokens.max()) - each.shape[1])) for each in scores]
        durations = monotonic_alignment_search(pad_sequence(wide, batch_first=True).mT, num_tokens, num_states)
        return [each.tokens.split(durations[n, : num_states[n]].tolist()) for n, each in enumerate(utterances)]


def spliced(utterances: Sequence[list[SpeechSegment]], rng: random.Random) -> list[list[SpeechSegment]]:
    """Shuffles the words between the utterances.

    First words stay first and last words stay last, since they carry the edge silence and the final intonation.
    """
    pools = defaultdict(list)
    for own in utterances:
        for number, piece in enumerate(own, start=1):
            pools[number == 1, number == len(own)].append(piece)
    for pool in pools.values():
        rng.shuffle(pool)
    return [[pools[n == 1, n == len(own)].pop() for n in range(1, len(own) + 1)] for own in utterances]
