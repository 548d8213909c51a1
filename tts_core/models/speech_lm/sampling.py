"""Choosing the next token from the LM's scores."""

import math

import torch
from torch import Tensor

from tts_core.models.speech_lm.config import LmSampling


def sample_tokens(logits: Tensor, seen: Tensor, draws: Tensor, config: LmSampling) -> Tensor:
    """An index for each row of `logits` [batch, choices], given which were `seen` and uniform `draws` [batch]."""
    logits, penalty = logits.float(), config.repetition_penalty or 1
    if penalty != 1:
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    best, choices = logits.topk(min(config.top_k or logits.shape[1], logits.shape[1]))
    shares = (best / config.temperature).softmax(dim=1)
    if config.top_p < 1:
        shares = shares * (shares.cumsum(dim=1) - shares < config.top_p)
    # In the order of the vocabulary: two near-equal scores swap ranks with the rounding of another batch.
    choices, order = choices.sort()
    shares = shares.gather(1, order)
    bounds = shares.cumsum(dim=1).masked_fill(shares == 0, -math.inf)
    reached = bounds >= draws[:, None] * bounds.amax(dim=1, keepdim=True)
    return choices.gather(1, reached.int().argmax(dim=1, keepdim=True))[:, 0]
