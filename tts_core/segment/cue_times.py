"""Finding the phrases of a recording that the times of its subtitles point at."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np

from tts_core.base.errors import UserError
from tts_core.segment.speech import Span, Speech
from tts_core.segment.transcript import Break, Passage, Transcript

_MAX_SHIFT_S = 3.0
_SHIFT_STEP_S = 0.05
_SOUGHT_SHIFT_S = 60.0
_SLACK_S = 0.25
_MIN_JUDGED, _JUDGED_AT_ONCE = 8, 20  # cues
_MAX_MISTIMED_SHARE = 0.25
# How far a time may move. Inside a clause, the nearest pause is likely to be between other words.
_REACH_S = {Break.SENTENCE: 0.7, Break.CLAUSE: 0.3, Break.WORD: 0.1}
_GAP_S = 0.2


class MistimedSubtitles(UserError):
    pass


def move_to_pauses(spans: Sequence[Span], words: Sequence[range], speech: Speech, text: Transcript) -> list[Passage]:
    """Returns the phrases that each cue covers. Cues with no pause between them make one passage.

    A stretch of cues that do not fit the pauses is left out. Raises MistimedSubtitles if many do not.
    """
    if not speech.phrases:
        return []
    pauses = Pauses(speech)
    starts_s = [span.start_s for span in spans]
    # Only these cues are evidence of an offset, since a line that merely goes on need not follow a pause.
    openers = [index for index, own in enumerate(words) if text.breaks[own.start] == Break.SENTENCE]
    after_gaps = [index for index in range(1, len(spans)) if starts_s[index] - spans[index - 1].end_s > _GAP_S]
    shift_s = pauses.best_shift([starts_s[index] for index in {*openers, *after_gaps}])
    mistimed = find_mistimed(starts_s, openers, pauses, shift_s)
    passages: list[Passage] = []
    opening: tuple[int, int] | None = None  # the first phrase and word of the passage under way
    for index, (span, own) in enumerate(zip(spans, words, strict=True)):
        if index in mistimed:
            opening = None
            continue
        start = pauses.nearest(span.start_s + shift_s, _REACH_S[text.breaks[own.start]])
        if opening is None and start is not None:
            opening = max(start, passages[-1].phrases.stop if passages else 0), own.start
        next_s = spans[index + 1].start_s if index + 1 < len(spans) else np.inf
        reach_s = _REACH_S[text.breaks[own.stop]]
        # A cue often stays on the screen after its words, so the start of one that follows closely is the better time.
        end = pauses.nearest((next_s if next_s - span.end_s < reach_s else span.end_s) + shift_s, reach_s)
        if opening and end is not None and end > opening[0]:
            passages.append(Passage(range(opening[0], end), range(opening[1], own.stop)))
            opening = None
        elif next_s - span.end_s > _REACH_S[Break.SENTENCE]:
            opening = None  # the speech goes on without subtitles
    return passages


def find_mistimed(starts_s: Sequence[float], judged: Sequence[int], pauses: "Pauses", shift_s: float) -> set[int]:
    """Returns the cues in stretches that fit the pauses more like a random offset than like their best one.

    `judged` are those that should follow a pause. Raises MistimedSubtitles if many do not fit.
    """
    if len(judged) < _MIN_JUDGED:
        return set()
    shifts_s = np.arange(-_SOUGHT_SHIFT_S, _SOUGHT_SHIFT_S, _SHIFT_STEP_S)
    stretches = np.array_split(judged, max(1, len(judged) // _JUDGED_AT_ONCE))
    mistimed: list[int] = []
    for stretch, end in zip(stretches, [*(each[0] for each in stretches[1:]), len(starts_s)], strict=True):
        fits = pauses.fits([starts_s[index] for index in stretch], shifts_s)
        if fits[np.abs(shifts_s - shift_s) <= _SLACK_S].max() < (fits.mean() + fits.max()) / 2:
            mistimed += range(stretch[0], end)
    if len(mistimed) > _MAX_MISTIMED_SHARE * len(starts_s):
        raise MistimedSubtitles(
            f"{len(mistimed) / len(starts_s):.0%} of the times do not fit the pauses, "
            f"from {starts_s[mistimed[0]]:.0f} s on: "
            "correct their offset or drift in a subtitle editor, or save their words as a .txt"
        )
    return set(mistimed)


class Pauses:
    """Pause n is the one before phrase n."""

    def __init__(self, speech: Speech) -> None:
        self._starts = [-np.inf, *(phrase.end_s for phrase in speech.phrases)]
        self._ends = [*(phrase.start_s for phrase in speech.phrases), np.inf]
        self._onsets = np.array(self._ends[:-1])
        self._weights = np.minimum(self._onsets - self._starts[:-1], 1)

    def nearest(self, time_s: float, reach_s: float) -> int | None:
        """Returns the pause within reach that is best by its length and its distance."""

        def merit(index: int) -> float:
            start_s, end_s = self._starts[index], self._ends[index]
            return min(end_s - start_s, 1) - max(start_s - time_s, time_s - end_s, 0)

        near = range(bisect_left(self._ends, time_s - reach_s), bisect_right(self._starts, time_s + reach_s))
        return max(near, key=merit, default=None)

    def fits(self, starts_s: Sequence[float], shifts_s: Sequence[float] | np.ndarray) -> np.ndarray:
        """Returns, for each offset, how near it brings the cues' starts to the ends of long pauses."""
        times = np.add.outer(shifts_s, starts_s)[..., None]
        near = (np.searchsorted(self._onsets, times) - [0, 1]).clip(0, len(self._onsets) - 1)
        return (self._weights[near] * (1 - np.abs(self._onsets[near] - times) / 0.5).clip(0)).max(axis=2).sum(axis=1)

    def best_shift(self, starts_s: Sequence[float]) -> float:
        """Returns the offset that fits best, if 0 is clearly worse."""

        def fit(shift_s: float) -> float:
            return self.fits(starts_s, [shift_s])[0]

        best = max(np.arange(-_MAX_SHIFT_S, _MAX_SHIFT_S, _SHIFT_STEP_S).tolist(), key=fit)
        return best if fit(best) > 1.2 * fit(0) + 1 else 0.0
