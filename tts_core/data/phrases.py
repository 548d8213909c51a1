"""Cutting aligned sentences at their pauses. An autoregressive model trains far faster on many short sequences."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from lhotse.cut import Cut
from lhotse.utils import fastcopy

from tts_core.base.errors import UserError
from tts_core.data.manifests import language_of, transcript
from tts_core.data.speech_batch import ALIGNMENT, alignment
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import Tokenizer
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Tokenized, is_spoken

_MIN_PAUSE_S = 0.1
_MAX_MARGIN_S = 0.15


class _Word(NamedTuple):
    char: int
    """The index of its first character in the text."""
    token: int
    start: int
    """The first frame of its sounds. A pause may be aligned to its punctuation, which therefore does not count."""
    end: int


def phrases_of(cut: Cut, tokenizer: Tokenizer, frame_shift_s: float, max_duration_s: float) -> Iterator[Cut]:
    """Yields aligned cuts that together hold each word of `cut` once. One is longer only if it has no pause."""
    tokenizer = tokenizer.in_language(language_of(cut))
    (tokens, frames), written = alignment(cut), tokenizer.normalize(transcript(cut))
    text = with_silence(tokenizer.split(written))
    if text.tokens != list(tokens):
        raise UserError(f"cut {cut.id} was aligned with another transcript or front end: run tts-core align again")
    bounds = [0, *accumulate(frames)]
    if not (words := list(_words(written, text, bounds))):
        return
    groups = _grouped(words, _MIN_PAUSE_S / frame_shift_s, (max_duration_s - 2 * _MAX_MARGIN_S) / frame_shift_s)
    # Where each phrase's share begins: of the frames, the tokens and the text. A lone mark stays with the word before.
    seams = [((left[-1].end + right[0].start) // 2, right[0].token, right[0].char) for left, right in pairwise(groups)]
    seams = [(0, 0, 0), *seams, (bounds[-1], len(tokens), len(written))]
    margin = round(_MAX_MARGIN_S / frame_shift_s)
    for number, group in enumerate(groups):
        own_frames, own_tokens, own_chars = map(range, seams[number], seams[number + 1])
        start, end = max(group[0].start - margin, own_frames.start), min(group[-1].end + margin, own_frames.stop)
        inner = [index for index in own_tokens if tokens[index] != SPACE]
        first, last = inner[0], inner[-1] + 1
        edges = [start, *(min(max(bound, start), end) for bound in bounds[first : last + 1]), end]
        durations = (after - before for before, after in pairwise(edges))
        name, duration_s = f"{cut.id}-{number}", min(end * frame_shift_s, cut.duration) - start * frame_shift_s
        said = written[own_chars.start : own_chars.stop].strip()
        yield fastcopy(
            cut,
            id=name,
            start=cut.start + start * frame_shift_s,
            duration=duration_s,
            supervisions=[fastcopy(cut.supervisions[0], id=name, start=0, duration=duration_s, text=said, custom=None)],
            custom={ALIGNMENT: list(zip([SPACE, *tokens[first:last], SPACE], durations, strict=True))},
        )


def _words(written: str, text: Tokenized, bounds: list[int]) -> Iterator[_Word]:
    """`bounds` holds the frame at which each token starts."""
    searched = 0
    for span in text.words:
        own, char = range(span.start, span.end), written.index(span.text, searched)
        sounds = [index for index in own if is_spoken(text.tokens[index])] or own
        yield _Word(char, span.start, bounds[sounds[0]], bounds[sounds[-1] + 1])
        searched = char + len(span.text)


def _grouped(words: list[_Word], min_pause: float, max_frames: float) -> list[list[_Word]]:
    """Splits the words at the pause nearest to their middle, until each group is short enough."""
    pauses = [index for index in range(1, len(words)) if words[index].start - words[index - 1].end >= min_pause]
    if not pauses or words[-1].end - words[0].start <= max_frames:
        return [words]
    middle = (words[0].start + words[-1].end) / 2
    index = min(pauses, key=lambda index: abs(words[index].start - middle))
    return _grouped(words[:index], min_pause, max_frames) + _grouped(words[index:], min_pause, max_frames)
