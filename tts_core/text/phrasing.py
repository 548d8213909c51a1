"""Where each token stands in its phrase and sentence, which intonation depends on.

A model that trains on short crops cannot see this for itself: a question mark may lie many seconds beyond the crop.
"""

from collections.abc import Sequence

import numpy as np

NUM_PHRASING_FEATURES = 20

QUESTION_MARKS = frozenset("?？؟፧")
EXCLAMATION_MARKS = frozenset("!！")
SENTENCE_MARKS = QUESTION_MARKS | EXCLAMATION_MARKS | frozenset(".。…।۔።։")
PHRASE_MARKS = SENTENCE_MARKS | frozenset(",;:—，、；：،؛")
REACHES = np.array([4, 12, 36])  # in tokens: about a syllable, a word or two, and a phrase


def phrasing_features(tokens: Sequence[str]) -> np.ndarray:
    """[tokens, NUM_PHRASING_FEATURES], from 0 to 1. Stored models depend on these values, so they may never change."""
    after_phrase_start, before_phrase_end, phrase_end = _positions(tokens, PHRASE_MARKS)
    after_start, before_end, end = _positions(tokens, SENTENCE_MARKS)

    def ends_with(marks: frozenset[str]) -> np.ndarray:
        return np.array([not marks.isdisjoint(token) for token in tokens])[end, None]

    is_question = ends_with(QUESTION_MARKS)
    features = [
        after_phrase_start,
        before_phrase_end * (phrase_end != end)[:, None],
        after_start,
        before_end * ends_with(SENTENCE_MARKS),
        before_end * is_question,
        after_start * is_question,
        is_question,
        ends_with(EXCLAMATION_MARKS),
    ]
    return np.concatenate(features, axis=1, dtype=np.float32)


def phrasing_of_one_sentence(num_tokens: int) -> np.ndarray:
    """The features of semantic tokens, among which no punctuation stands."""
    return phrasing_features([*[""] * (num_tokens - 1), "."])


def _positions(tokens: Sequence[str], marks: frozenset[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the tokens after each mark. Give each one's nearness to its part's start and end, and that end's index."""
    index = np.arange(len(tokens))
    ends = np.array([i for i, token in enumerate(tokens[:-1]) if not marks.isdisjoint(token)] + [len(tokens) - 1])
    part = np.searchsorted(ends, index)
    start, end = np.append(0, ends + 1)[part], ends[part]
    return np.exp(-(index - start)[:, None] / REACHES), np.exp(-(end - index)[:, None] / REACHES), end
