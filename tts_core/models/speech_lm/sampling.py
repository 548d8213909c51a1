"""Sampling the next token from the LM's logits."""

import math

import torch
from torch import Tensor

from tts_core.models.speech_lm.config import USUAL_TEMPERATURE, LmSampling


def sample_tokens(logits: Tensor, seen: Tensor, draws: Tensor, config: LmSampling) -> Tensor:
    """Returns a sampled index for each row of `logits` [batch, choices].

    `seen` marks the choices that get the repetition penalty, and `draws` [batch] are uniform random numbers.
    """
    logits, penalty = logits.float(), config.repetition_penalty or 1
    if penalty != 1:
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    best, choices = logits.topk(min(config.top_k or logits.shape[1], logits.shape[1]))
    probs = (best / (config.temperature or USUAL_TEMPERATURE)).softmax(dim=1)
    if config.top_p < 1:
        probs = probs * (probs.cumsum(dim=1) - probs < config.top_p)
    # Sample in vocabulary order, not by rank: rounding differences between batches can swap two nearly equal logits.
    choices, order = choices.sort()
    probs = probs.gather(1, order)
    bounds = probs.cumsum(dim=1).masked_fill(probs == 0, -math.inf)
    reached = bounds >= draws[:, None] * bounds.amax(dim=1, keepdim=True)
    return choices.gather(1, reached.int().argmax(dim=1, keepdim=True))[:, 0]
