"""Finding the yes-or-no questions. They rise by rule, since two minutes of speech seldom hold one to learn from.

No branch depends on a tensor's values, so that this can be exported as a graph.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.text import phrasing
from tts_core.text.question_words import TONAL_LANGUAGES, open_question_starts
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.vocabulary import SPACE

_IGNORED = frozenset("ˈˌ¿¡\"'“”„«»()")  # a word's stress depends on its sentence
_GAP, _ANY = 0, -1


class Questions:
    """The phonemes are given by their places in `tokens`."""

    def __init__(self, tokens: Sequence[str], tokenizer: Tokenizer) -> None:
        def among(marks: frozenset[str]) -> Tensor:
            return torch.tensor([token in marks for token in tokens]).long()

        language = tokenizer.config.espeak_voice.partition("+")[0].partition("-")[0]
        rises = tokenizer.config.frontend == "espeak" and language not in TONAL_LANGUAGES
        self._ignored, self._asks = among(_IGNORED), among(phrasing.QUESTION_MARKS) * rises
        self._ends_phrase, self._ends_sentence = among(phrasing.PHRASE_MARKS), among(phrasing.SENTENCE_MARKS)
        self._sounds = (torch.arange(len(tokens)) + 1) * (1 - among(phrasing.PHRASE_MARKS | {SPACE}))
        sound_of = dict(zip(tokens, self._sounds.tolist(), strict=True))
        starts = [
            [sound_of.get(token, _ANY) for token in tokenizer.needed_tokens(start) if token not in _IGNORED]
            for start in (open_question_starts(language) if rises else ())
        ]
        # One more sound may follow the word, as in "what's". The first pattern matches nothing.
        patterns = [[len(tokens) + 1], *(start + end for start in starts for end in ([_GAP], [_ANY, _GAP]))]
        width = max(map(len, patterns))
        self._patterns = torch.tensor([pattern + [_ANY] * (width - len(pattern)) for pattern in patterns])

    def __call__(self, ids: Tensor) -> Tensor:
        """Returns `Text.question_ends` for `ids` [tokens], which begin with a space."""
        is_end = F.pad(self._ends_sentence[ids][:-1], (0, 1), value=1)
        sentence = is_end.cumsum(dim=0) - is_end
        end = torch.arange(ids.shape[0])[is_end > 0][sentence]
        is_kept = self._ignored[ids] == 0
        first, is_open = self._phrases(ids[is_kept])
        has_open_phrase = ((sentence[:, None] == sentence[is_kept][first]).float() * is_open).amax(dim=1)
        return end * self._asks[ids[end]] * (1 - has_open_phrase).long()

    def _phrases(self, ids: Tensor) -> tuple[Tensor, Tensor]:
        """Returns where each phrase begins, after its space, and whether it begins with a question word."""
        width = self._patterns.shape[1]
        first = torch.arange(ids.shape[0])[F.pad(self._ends_phrase[ids], (2, 0), value=1)[:-2] > 0]
        starts = F.pad(self._sounds[ids], (0, width))[first[:, None] + torch.arange(width)]
        fits = (starts[:, None] == self._patterns) | (self._patterns == _ANY)
        return first, fits.float().amin(dim=2).amax(dim=1)
