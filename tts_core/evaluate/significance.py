"""How much a score depends on which utterances were tested: bootstrap intervals and a paired permutation test.

Each function takes arrays [utterances, 2] of totals and weights. The score is the sum of the totals over the sum of
the weights: errors over words for an error rate, and values over ones for a mean. The draws are seeded.
"""

from collections.abc import Iterator

import numpy as np

CONFIDENCE = 0.95
_DRAWS = 4000
_NUMBERS_AT_ONCE = 2**20


def pooled(terms: np.ndarray) -> np.ndarray:
    """Returns the score of `terms` [..., utterances, 2]."""
    sums = terms.sum(axis=-2)
    return sums[..., 0] / np.maximum(sums[..., 1], 1)


def interval(terms: np.ndarray, baseline: np.ndarray | None = None) -> tuple[float, float] | None:
    """Returns the percentile bootstrap interval of the score, or None for fewer than two utterances.

    With a `baseline` of the same utterances, it is the interval of the difference. Both sides then get the same draws,
    so that an utterance that is hard for both does not widen it.
    """
    if len(terms) < 2:
        return None
    scores = [
        pooled(terms[picks]) - (0 if baseline is None else pooled(baseline[picks]))
        for picks in _draws(len(terms), below=len(terms))
    ]
    low, high = np.quantile(np.concatenate(scores), [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def p_value(terms: np.ndarray, baseline: np.ndarray) -> float:
    """Returns how often swapping the two sides of random utterances gives a difference as large as the real one."""
    real, count = abs(pooled(terms) - pooled(baseline)), 0
    for coins in _draws(len(terms), below=2):
        swapped = coins[..., None] == 1
        differences = pooled(np.where(swapped, baseline, terms)) - pooled(np.where(swapped, terms, baseline))
        count += int((abs(differences) >= real - 1e-12).sum())
    return (count + 1) / (_DRAWS + 1)


def _draws(num_utterances: int, below: int) -> Iterator[np.ndarray]:
    generator, step = np.random.default_rng(0), max(1, _NUMBERS_AT_ONCE // num_utterances)
    for start in range(0, _DRAWS, step):
        yield generator.integers(below, size=(min(step, _DRAWS - start), num_utterances))
