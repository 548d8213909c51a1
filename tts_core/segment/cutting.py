"""Choosing the pauses at which to cut."""

import math
from collections.abc import Callable, Sequence, Set

from tts_core.segment.speech import Speech
from tts_core.segment.transcript import Break, Passage, Transcript

# Costs are in seconds of speech. They are small, so that keeping speech comes first.
_EDGE_COST = {Break.SENTENCE: 0.0, Break.CLAUSE: 0.5, Break.WORD: 1.5}
_JOINED_SENTENCES_COST = 0.1
_CLEAR_PAUSE_S = 0.25  # a shorter one costs what it lacks
_MAX_INNER_PAUSE_S = 2.5


def choose_cuts(
    passages: Sequence[Passage],
    speech: Speech,
    transcript: Transcript,
    limits_s: tuple[float, float],
    is_right: Callable[[Passage], bool],
    retaken: Set[int],
) -> list[Passage]:
    """Joins consecutive passages into cuts that last within `limits_s` and that `is_right` accepts.

    The choice keeps the most speech, in single sentences where it can. A sentence that is too short joins a neighbour,
    and one that is too long is cut at a clause. So is one with `retaken` phrases in its middle.
    """

    def is_joined(index: int) -> bool:
        return 0 < index < len(passages) and passages[index - 1].leads_to(passages[index])

    def goes_on(index: int) -> bool:
        if not 0 < index < len(passages):
            return False
        before, after = passages[index - 1 : index + 1]
        return before.leads_to(after) or (before.words.stop == after.words.start and before.phrases.stop in retaken)

    def edge_cost(index: int, phrase: int, word: int) -> float:
        """No cut ends where the reading breaks off inside a sentence, since a word there may have been misheard."""
        kind, pause_s = transcript.breaks[word], speech.pause_s(phrase)
        if pause_s <= 0 or not (kind == Break.SENTENCE or goes_on(index)):
            return math.inf
        return _EDGE_COST[kind] + max(0, _CLEAR_PAUSE_S - pause_s)

    # best[n] is the highest value of the first n passages, the cut that ends there if any, and the n before that cut.
    best: list[tuple[float, Passage | None, int]] = [(0.0, None, 0)]
    for last, final in enumerate(passages):
        best.append((best[last][0], None, last))
        value = -edge_cost(last + 1, final.phrases.stop, final.words.stop)
        for first in range(last, -1, -1):
            cut = passages[first].through(final)
            duration_s = speech.span(cut.phrases).duration_s
            if duration_s > limits_s[1]:
                break
            value += speech.spoken_s(passages[first].phrases)
            total = best[first][0] + value - edge_cost(first, cut.phrases.start, cut.words.start)
            has_edges = passages[first].words and final.words  # and not some other sound
            if total > best[-1][0] and duration_s >= limits_s[0] and has_edges and is_right(cut):
                best[-1] = total, cut, first
            if not is_joined(first) or speech.pause_s(cut.phrases.start) > _MAX_INNER_PAUSE_S:
                break
            value -= _JOINED_SENTENCES_COST * (transcript.breaks[cut.words.start] == Break.SENTENCE)
    cuts: list[Passage] = []
    count = len(passages)
    while count:
        _, chosen, count = best[count]
        cuts += [chosen] if chosen else []
    return cuts[::-1]
