"""A text, plain or SSML, as the ordered parts in which it is spoken.

Every synthesizer takes a whole text, plain or SSML, as `Request.text`. To speak one piece by piece, as streaming does:

    for number, part in enumerate(sentences(text)):
        [result] = synthesize_batch(synthesizer, [Request(f"part{number}", part.request_text)], seed)

`part.request_text` carries the part's readings, prosody and pauses, so the results' audio is simply concatenated. A
result begins with `part.pause_before_s` of silence and ends with `part.pause_after_s`, where those are not None, and
`part.text` is what to show meanwhile. The synthesizer applies the lexicon, and says what it cannot honour.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from tts_core.text.layout import read_layout
from tts_core.text.markup import Item, Pause, Prosody, Span, Unsupported
from tts_core.text.sentences import sentence_starts
from tts_core.text.ssml import is_ssml, read_ssml, write_ssml
from tts_core.text.tokenizer import check_speakable
from tts_core.text.words import is_spoken

_JOIN_S = 0.03  # between two words of a sentence, where the prosody changes
_CLOSING_MARKS = re.compile(r"""\s*(?:[,;:!?…)\]”»，。；：！？、）」』]|\.(?!\d)|["'’](?!\w))+""")


@dataclass(frozen=True)
class Part:
    """Words that are spoken in one go, with one prosody."""

    spans: tuple[Span, ...]
    pause_before_s: float | None = None
    """The exact silence before the first word, or None for the model's own. It is 0 after another part's pause."""
    pause_after_s: float | None = None
    """The exact silence after the last word, or None for the model's own."""
    unsupported: tuple[Unsupported, ...] = ()

    @property
    def text(self) -> str:
        """The words in the user's own spelling, without markup."""
        return " ".join("".join(span.written for span in self.spans).split())

    @property
    def prosody(self) -> Prosody:
        return self.spans[0].prosody

    @property
    def request_text(self) -> str:
        """The text of a request that speaks this part alone: SSML, unless plain text says the same."""
        before, after = ([] if each is None else [Pause(each)] for each in (self.pause_before_s, self.pause_after_s))
        items: list[Item] = [*self.unsupported, *before, *self.spans, *after]
        is_plain = items == [Span(span.written) for span in self.spans] and not self.text.startswith(("<", "#"))
        return self.text if is_plain else write_ssml(items)


def sentences(text: str, language: str = "en") -> list[Part]:
    """Returns the text's sentences. A break or a change of prosody inside a sentence also ends a part."""
    return [sentence for passage in passages(text) for sentence in _split(passage, language)]


def passages(text: str) -> list[Part]:
    """Returns the text in as few parts as its pauses and prosody allow. It raises a UserError if nothing is spoken."""
    check_speakable(text)
    items = read_ssml(text) if is_ssml(text) else list(read_layout(text))
    parts: list[Part] = []
    pauses: list[Pause] = []
    for run in _runs(item for item in items if not isinstance(item, Unsupported)):
        if isinstance(run, Pause):
            pauses.append(run)
            continue
        if parts:  # the mark after a closing tag belongs to the words before it
            marks, run = _leading_marks(run)
            parts[-1] = _extended(parts[-1], [Span(marks)]) if marks.strip() else parts[-1]
        if not _has_words(run):
            continue
        if not parts:
            parts.append(Part(tuple(run), _stated_s(pauses)))
        elif not pauses and run[0].prosody == parts[-1].prosody:
            parts[-1] = _extended(parts[-1], run)
        else:
            pause_s = _pause_s(pauses, parts[-1])
            parts[-1:] = [replace(parts[-1], pause_after_s=pause_s), Part(tuple(run), None if pause_s is None else 0.0)]
        pauses = []
    if not parts:
        check_speakable("".join(item.written for item in items if isinstance(item, Span)))
    parts[-1] = replace(parts[-1], pause_after_s=_stated_s(pauses))
    unsupported = tuple(dict.fromkeys(item for item in items if isinstance(item, Unsupported)))
    return [replace(parts[0], unsupported=unsupported), *parts[1:]]


def _runs(items: Iterable[Span | Pause]) -> Iterator[Pause | list[Span]]:
    """Yields each pause, and each run of spans with one prosody."""
    for prosody, group in groupby(items, lambda item: item.prosody if isinstance(item, Span) else None):
        if prosody is None:
            yield from (item for item in group if isinstance(item, Pause))
        else:
            yield [item for item in group if isinstance(item, Span)]


def _leading_marks(run: list[Span]) -> tuple[str, list[Span]]:
    match = None if run[0].tag else _CLOSING_MARKS.match(run[0].written)
    return (match[0], [run[0]._replace(written=run[0].written[match.end() :]), *run[1:]]) if match else ("", run)


def _extended(part: Part, spans: list[Span]) -> Part:
    return replace(part, spans=(*part.spans, *(span._replace(prosody=part.prosody) for span in spans)))


def _has_words(spans: Iterable[Span]) -> bool:
    return any(span.tag or is_spoken(span.written) for span in spans)


def _stated_s(pauses: list[Pause]) -> float | None:
    stated = [pause.duration_s for pause in pauses if pause.is_stated]
    return sum(stated) if stated else None


def _pause_s(pauses: list[Pause], before: Part) -> float | None:
    if (stated_s := _stated_s(pauses)) is not None:
        return stated_s
    if pauses:
        return max(pause.duration_s for pause in pauses)
    return _JOIN_S if before.text[-1:].isalnum() else None


def _split(passage: Part, language: str) -> list[Part]:
    spans = [span._replace(written=re.sub(r"\s+", " ", span.written)) for span in passage.spans]
    starts = sentence_starts("".join(span.written for span in spans), language)
    groups: list[list[Span]] = [[]]
    offset = 0
    for span in spans:
        end = offset + len(span.written)
        # An element such as <sub> is never cut.
        cuts = starts[bisect_left(starts, offset) : bisect_right(starts, offset if span.tag else end - 1)]
        for index, (left, right) in enumerate(pairwise([offset, *cuts, end])):
            if index and _has_words(groups[-1]):
                groups.append([])
            if left < right or (span.tag and index == len(cuts)):
                groups[-1].append(span._replace(written=span.written[left - offset : right - offset]))
        offset = end
    if not _has_words(groups[-1]):
        groups[-2:] = [groups[-2] + groups[-1]]
    parts = [Part(tuple(group)) for group in groups]
    parts[0] = replace(parts[0], pause_before_s=passage.pause_before_s, unsupported=passage.unsupported)
    parts[-1] = replace(parts[-1], pause_after_s=passage.pause_after_s)
    return parts
