"""Storing semantic tokens in Lhotse cuts, in the field that icefall uses."""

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
"""The custom field of a cut's first supervision that holds the token ids, separated by spaces."""
_TOKENIZER = "semantic_tokenizer"
"""A field that tts-core adds beside it: a TokenSpec, and the `source` from which the tokenizer can be read."""


def with_tokens(cut: Cut, tokens: Tensor, spec: TokenSpec, source: str) -> Cut:
    """Returns a copy of the cut with its tokens attached.

    A cut without a transcript gets a supervision to hold them, since the flow model needs no text.
    """
    first, *others = cut.supervisions or [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, cut.channel)]
    fields = {_TOKENS: " ".join(map(str, tokens.tolist())), _TOKENIZER: {**asdict(spec), "source": source}}
    return fastcopy(cut, supervisions=[fastcopy(first, custom={**(first.custom or {}), **fields}), *others])


def with_tokens_of(part: Cut, whole: Cut) -> Cut:
    """Returns a copy of `part` with its share of the tokens of `whole`, if that has any."""
    if not has_tokens(whole):
        return part
    spec, source = tokenizer_of(whole)
    start, end = (round((time_s - whole.start) * spec.rate_hz) for time_s in (part.start, part.end))
    return with_tokens(part, cut_tokens(whole, spec)[start:end], spec, source)


def has_tokens(cut: Cut) -> bool:
    return _TOKENS in _fields(cut)


def tokenizer_of(cut: Cut) -> tuple[TokenSpec, str]:
    """Returns the spec and the source of the tokenizer that made the cut's tokens.

    icefall's cuts do not record a tokenizer, and are taken to have CosyVoice 2's tokens.
    """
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
    """Returns the token ids [tokens] of the whole original cut, even if `cut` is a crop of it."""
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
