"""Cutting aligned sentences at their pauses. An autoregressive model trains far faster on many short sequences."""

from collections.abc import Iterator
from functools import reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from lhotse.cut import Cut
from lhotse.utils import fastcopy

from tts_core.base.errors import UserError
from tts_core.data.manifests import transcript
from tts_core.data.speech_batch import ALIGNMENT, alignment
from tts_core.text.joining import join_texts
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import SPACE, Tokenizer
from tts_core.text.words import WordSpan, is_spoken

_MIN_PAUSE_S = 0.1
_MAX_MARGIN_S = 0.15


class _Word(NamedTuple):
    span: WordSpan
    start: int
    """The first frame of its sounds. A pause may be aligned to its punctuation, which therefore does not count."""
    end: int


def phrases_of(cut: Cut, tokenizer: Tokenizer, frame_shift_s: float, max_duration_s: float) -> Iterator[Cut]:
    """Yields aligned cuts that together hold each word of `cut` once. One is longer only if it has no pause."""
    tokens, frames = alignment(cut)
    text = with_silence(tokenizer.split(tokenizer.normalize(transcript(cut))))
    if text.tokens != list(tokens):
        raise UserError(f"cut {cut.id} was aligned with another transcript or front end: run tts-core align again")
    bounds, words = [0, *accumulate(frames)], []
    for span in text.words:
        own = range(span.start, span.end)
        sounds = [index for index in own if is_spoken(tokens[index])] or own
        words.append(_Word(span, bounds[sounds[0]], bounds[sounds[-1] + 1]))

    groups = _grouped(words, _MIN_PAUSE_S / frame_shift_s, (max_duration_s - 2 * _MAX_MARGIN_S) / frame_shift_s)
    middles = [0, *((before[-1].end + after[0].start) // 2 for before, after in pairwise(groups)), bounds[-1]]
    margin = round(_MAX_MARGIN_S / frame_shift_s)
    for number, (group, (earliest, latest)) in enumerate(zip(groups, pairwise(middles), strict=True)):
        start, end = max(group[0].start - margin, earliest), min(group[-1].end + margin, latest)
        first, last = group[0].span.start, group[-1].span.end
        edges = [start, *(min(max(bound, start), end) for bound in bounds[first : last + 1]), end]
        durations = (after - before for before, after in pairwise(edges))
        name, duration_s = f"{cut.id}-{number}", min(end * frame_shift_s, cut.duration) - start * frame_shift_s
        said = reduce(join_texts, (word.span.text for word in group))
        yield fastcopy(
            cut,
            id=name,
            start=cut.start + start * frame_shift_s,
            duration=duration_s,
            supervisions=[fastcopy(cut.supervisions[0], id=name, start=0, duration=duration_s, text=said, custom=None)],
            custom={ALIGNMENT: list(zip([SPACE, *tokens[first:last], SPACE], durations, strict=True))},
        )


def _grouped(words: list[_Word], min_pause: float, max_frames: float) -> list[list[_Word]]:
    """Splits the words at the pause nearest to their middle, until each group is short enough."""
    pauses = [index for index in range(1, len(words)) if words[index].start - words[index - 1].end >= min_pause]
    if not pauses or words[-1].end - words[0].start <= max_frames:
        return [words]
    middle = (words[0].start + words[-1].end) / 2
    index = min(pauses, key=lambda index: abs(words[index].start - middle))
    return _grouped(words[:index], min_pause, max_frames) + _grouped(words[index:], min_pause, max_frames)
