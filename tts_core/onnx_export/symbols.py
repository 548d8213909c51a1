"""From the symbols that Piper and sherpa-onnx send to the model's tokens.

Both runtimes look each code point up in a table. What else our front end does, the graph has to do by itself.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.base.errors import require
from tts_core.text.frontends.ipa import nearest_phonemes
from tts_core.text.splitting.pauses import MARKS, nearest_marks
from tts_core.text.tokenizer import TextConfig, normalize
from tts_core.text.vocabulary import SPACE

PAD, START, END = "_", "^", "$"
"""Piper's markers. It sends the start, a pad, each symbol followed by a pad, and the end."""
_OTHER_SPACES = "\t\n\r\u00a0\u2009\u202f\u3000"
_NONE = -1
_NUM_PIPER_IDS = 256  # its voices have room for so many, of which its table uses the first


class Symbols(nn.Module):
    """A token's id is its place in `tokens`.

    Phonemes have Piper's own ids, since its ports to the browser send those, and never read a voice's table.
    """

    def __init__(self, tokens: Sequence[str], config: TextConfig, unheard: Iterable[str] = ()) -> None:
        super().__init__()
        spellings = _spellings(tokens, config, unheard)
        # Piper decomposes its text, so that й arrives as и and a breve. Each part and each prefix needs an id.
        meanings = {_decomposed(symbol): tokens.index(token) for symbol, token in spellings.items()}
        parts = [part for whole in meanings for end, char in enumerate(whole, 1) for part in (char, whole[:end])]
        fixed = _piper_ids() if config.frontend == "espeak" else {}
        free = count(_NUM_PIPER_IDS if fixed else 0)
        self._ids = {
            each: fixed[each] if each in fixed else next(free) for each in dict.fromkeys([PAD, START, END, *parts])
        }
        self.num_ids = next(free)
        known = {index: symbol for symbol, index in self._ids.items()}
        by_id = [known.get(index, "") for index in range(self.num_ids)]
        self.table = {symbol: index for symbol, index in self._ids.items() if len(symbol) == 1}
        """The id of each code point."""
        self.table |= {symbol: self._ids[_decomposed(symbol)] for symbol in spellings}

        self.space = tokens.index(SPACE)
        self._tokens = torch.tensor([_longest_known(symbol, meanings) for symbol in by_id])
        self._num_joins = max(map(len, self._ids)) - 1
        marks = sorted({symbol[-1] for symbol in self._ids if len(symbol) > 1})
        self._mark_column = torch.tensor([marks.index(each) if each in marks else len(marks) for each in by_id])
        self._joined = torch.tensor(
            [[*(self._ids.get(symbol + mark, _NONE) for mark in marks), _NONE] for symbol in by_id]
        )

    def example(self, length: int) -> Tensor:
        """Returns an input [1, length] of symbols that the voice has, the same each time."""
        ids = torch.tensor(sorted(set(self.table.values())))
        return ids[torch.randint(len(ids), (1, length), generator=torch.Generator())]

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """Maps symbols [1, length] to tokens [tokens], with single spaces, and one at each end."""
        ids, pad = ids[0, : lengths[0]], self._ids[PAD]
        ids = F.pad(ids[ids != pad], (1, 1), value=pad)  # from here on, a pad stands for an edge of the input
        for _ in range(self._num_joins):
            joined = self._joined[ids[:-1], self._mark_column[ids[1:]]]
            ids = torch.cat([torch.where(joined == _NONE, ids[:-1], joined), ids[-1:]])
            ids = ids[F.pad(joined, (1, 0), value=_NONE) == _NONE]
        # Inside a sentence, the start and the end are ordinary symbols: espeak writes ^ in Russian.
        closes, opens = ((ids == self._ids[marker]) | (ids == pad) for marker in (END, START))
        between = (closes[:-1] & opens[1:]).long()
        is_marker = F.pad(between, (1, 0)) + F.pad(between, (0, 1)) > 0
        tokens = torch.where(is_marker, self.space, self._tokens[ids])
        return spaced(tokens[tokens != _NONE], self.space)


def spaced(tokens: Tensor, space: int) -> Tensor:
    """Returns `tokens` with a space at each end, for the silence there, and with no two spaces in a row."""
    tokens = F.pad(tokens, (1, 1), value=space)
    return tokens[(tokens != space) | (F.pad(tokens[:-1], (1, 0), value=_NONE) != space)]


def _spellings(tokens: Sequence[str], config: TextConfig, unheard: Iterable[str]) -> dict[str, str]:
    """Returns the token that each code point stands for."""
    spellings = {token: token for token in tokens if token != PAD}
    stand_ins = {sound: near for sound in sorted(unheard) if (near := nearest_phonemes(sound, tokens)[:1]) in spellings}
    stand_ins |= dict.fromkeys(_OTHER_SPACES, SPACE)
    stand_ins |= {mark: nearest for mark in MARKS for nearest in nearest_marks(mark, tokens)}
    if config.frontend == "char":
        # Piper keeps the case, and sherpa-onnx lowers that of ASCII. A letter's other case is better than no letter.
        letters = replace(config, spell_out="none")
        for token in spellings:
            for other in (token.swapcase(), *("İI" if token in "iı" else "")):
                if len(other) == 1 and (normalize(other, letters) == token or not config.lowercase):
                    stand_ins.setdefault(other, token)
    return spellings | {symbol: token for symbol, token in stand_ins.items() if symbol not in spellings}


def _piper_ids() -> dict[str, int]:
    table = require("piper.phoneme_ids", "piper").DEFAULT_PHONEME_ID_MAP
    return {_decomposed(symbol): index for symbol, (index,) in table.items()}


def _decomposed(symbol: str) -> str:
    return unicodedata.normalize("NFD", symbol)


def _longest_known(symbol: str, meanings: Mapping[str, int]) -> int:
    """Returns the token of a letter with as many of its marks as the model knows."""
    prefixes = (symbol[:end] for end in range(len(symbol), 0, -1))
    return next((meanings[prefix] for prefix in prefixes if prefix in meanings), _NONE)
