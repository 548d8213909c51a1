"""Reading subtitles as what was said: each word once, however often it was shown."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path

from tts_core.segment.cue_files import Cue, Onset, parse_cues
from tts_core.segment.speech import Span
from tts_core.segment.unspoken import spoken_in_cues
from tts_core.text.words import UNSPACED

_MAX_GAP_S = 0.05  # between cues that replace each other on the screen
_MAX_WORD_GAP_S = 3.0
_NEEDLESS_SPACE = re.compile(rf"(?<={UNSPACED.pattern}) (?={UNSPACED.pattern})")


def read_subtitles(path: Path, encoding: str) -> list[Cue]:
    """Returns the cues that have words, in the order of time, without markup, speakers and notes on sounds."""
    cues = sorted(map(_joined, _showings(parse_cues(path, encoding))), key=lambda cue: cue.span)
    cues = list(_unrolled(cues))
    texts = spoken_in_cues([cue.text for cue in cues])
    return [_with_text(cue, text) for cue, text in zip(cues, texts, strict=True) if text]


def _showings(cues: Sequence[Cue]) -> list[list[Cue]]:
    """Groups the cues that show one text. Whisper and whisperX can write one for each word and for each pause."""
    runs: list[list[Cue]] = []
    reached = -1  # the last highlight of the run under way
    for cue in cues:
        last = runs[-1][-1] if runs else None
        if last and _letters(cue.text) == _letters(last.text) and cue.span.start_s - last.span.end_s < _MAX_WORD_GAP_S:
            moves_on = reached >= 0 if cue.highlight is None else cue.highlight > reached
            if moves_on or cue.span == last.span:
                runs[-1].append(cue)
                reached = reached if cue.highlight is None else cue.highlight
                continue
        runs.append([cue])
        reached = -1 if cue.highlight is None else cue.highlight
    return runs


def _letters(text: str) -> str:
    return "".join(text.split())


def _joined(run: list[Cue]) -> Cue:
    onsets = {cue.highlight: cue.span.start_s for cue in run if cue.highlight is not None}
    if len(onsets) < 2:
        return run[0]._replace(span=Span(run[0].span.start_s, run[-1].span.end_s))
    first, *_, last = (cue for cue in run if cue.highlight is not None)
    whole = Cue(
        Span(first.span.start_s, last.span.end_s), first.text, first.line, tuple(map(Onset._make, onsets.items()))
    )
    return _with_text(whole, _NEEDLESS_SPACE.sub("", whole.text))  # whisperX parts the characters that it highlights


def _unrolled(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Rolling captions show the last lines again, above the next one or alone for an instant."""
    shown: list[str] = []
    shown_until_s = 0.0
    for cue in cues:
        found = list(re.finditer(r"\S.*", cue.text))
        lines = [_letters(line[0]) for line in found]
        may_roll = max(len(lines), len(shown)) > 1 or cue.span.duration_s < _MAX_GAP_S
        done = 0
        if may_roll and cue.span.start_s <= shown_until_s + _MAX_GAP_S:
            # A line with word times is new, though the same words were just said.
            old = sum(not cue.onsets or line.end() <= cue.onsets[0].position for line in found)
            count = max(n for n in range(min(old, len(shown)) + 1) if lines[:n] == shown[len(shown) - n :])
            done = found[count - 1].end() if count else 0
        yield cue._replace(text=" " * done + cue.text[done:])
        shown, shown_until_s = lines, cue.span.end_s


def _with_text(cue: Cue, text: str) -> Cue:
    """Returns the cue with a text from which parts have been taken, and with the onsets of the words that are left."""
    if not cue.onsets:
        return Cue(cue.span, text, cue.line)
    old = cue.text.replace("\n", " ")
    if (offset := old.find(text)) >= 0:
        places = {offset + index: index for index in range(len(text))}
    else:
        blocks = SequenceMatcher(None, old, text, autojunk=False).get_matching_blocks()
        places = {before + index: after + index for before, after, size in blocks for index in range(size)}
    ends = [*(onset.position for onset in cue.onsets[1:]), len(old)]
    onsets = []
    for (start, time_s), end in zip(cue.onsets, ends, strict=True):
        if kept := [places[index] for index in range(start, end) if index in places and old[index].isalnum()]:
            onsets.append(Onset(kept[0], time_s))
    return Cue(cue.span, text, cue.line, tuple(onsets))
