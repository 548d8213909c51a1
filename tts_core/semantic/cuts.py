"""Semantic tokens in cuts, where icefall keeps them."""

from dataclasses import asdict

import torch
from lhotse import SupervisionSegment
from lhotse.cut import Cut
from lhotse.utils import fastcopy
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.data.crops import whole_duration
from tts_core.semantic.token_spec import COSYVOICE2, TokenSpec

_TOKENS = "speech_tokens"
"""The custom field of a cut's first supervision: numbers with spaces between them."""
_TOKENIZER = "semantic_tokenizer"
"""Ours, beside it: the fields of a TokenSpec, and the `source` from which its tokenizer can be read."""


def with_tokens(cut: Cut, tokens: Tensor, spec: TokenSpec, source: str) -> Cut:
    """A cut without a transcript gets a supervision to hold them: the flow model needs no text."""
    first, *others = cut.supervisions or [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, cut.channel)]
    fields = {_TOKENS: " ".join(map(str, tokens.tolist())), _TOKENIZER: {**asdict(spec), "source": source}}
    return fastcopy(cut, supervisions=[fastcopy(first, custom={**(first.custom or {}), **fields}), *others])


def has_tokens(cut: Cut) -> bool:
    return _TOKENS in _fields(cut)


def tokenizer_of(cut: Cut) -> tuple[TokenSpec, str]:
    """What made the cut's tokens, and where to read it from. icefall's cuts do not say, and have CosyVoice 2's."""
    if not has_tokens(cut):
        raise UserError(
            f"cut {cut.id} has no semantic tokens: point --manifest-dir at the output of tts-core semantic-tokens"
        )
    record = dict(_fields(cut).get(_TOKENIZER) or {**asdict(COSYVOICE2), "source": COSYVOICE2.name})
    try:
        source = record.pop("source")
        return TokenSpec(**record), source
    except (KeyError, TypeError) as error:
        raise UserError(f"the {_TOKENIZER} field of cut {cut.id} is damaged ({error!r})") from error


def cut_tokens(cut: Cut, spec: TokenSpec) -> Tensor:
    """[tokens] of the whole cut, even if this is a crop of it."""
    spec.check_same(tokenizer_of(cut)[0], f"cut {cut.id}")
    stored = _fields(cut)[_TOKENS]
    try:
        words = stored.split() if isinstance(stored, str) else map(str, stored)
        tokens = [int(word) for word in words]
    except (ValueError, TypeError) as error:
        raise UserError(f"the {_TOKENS} of cut {cut.id} are not whole numbers with spaces between them") from error
    spec.check(tokens, whole_duration(cut), f"cut {cut.id}")
    return torch.tensor(tokens)


def _fields(cut: Cut) -> dict:
    return (cut.supervisions[0].custom if cut.supervisions else None) or {}
