"""What a text's markup and layout ask for: stretches of words, their prosody, and pauses."""

import re
from dataclasses import dataclass
from typing import NamedTuple

PARAGRAPH_PAUSE_S = 0.75
SENTENCE_PAUSE_S = 0.4
TURN_PAUSE_S = 0.4
"""Between the turns of a dialogue."""
GAP = "\ufdd0"
"""Stands where something silent was left out. It is a space between words, and takes up the space before a mark."""
_GAP_BEFORE_A_MARK = re.compile(rf"(?<!\s)\s*+{GAP}[\s{GAP}]*+(?=[,.;:!?)…，。！？])")


def without_gaps(written: str) -> str:
    return _GAP_BEFORE_A_MARK.sub("", written).replace(GAP, " ") if GAP in written else written


class Prosody(NamedTuple):
    rate: float = 1.0
    """A factor of the speaking rate."""
    pitch: float = 0.0
    """In semitones."""
    volume: float = 1.0
    """A factor of the amplitude."""
    range: float = 1.0
    """A factor of the pitch's movement."""
    speaker: str | None = None
    """The name in SSML's voice element. None is the request's own speaker."""


class Span(NamedTuple):
    """A stretch of text, as the user wrote it."""

    written: str
    prosody: Prosody = Prosody()
    tag: str = ""
    """The SSML element that says how to read it: sub, phoneme or say-as."""
    attributes: tuple[tuple[str, str], ...] = ()
    emphasis: float = 0.0
    """1 is a usual emphasis. It is no part of the prosody, since it may change within what is spoken in one go."""


class Pause(NamedTuple):
    duration_s: float
    is_stated: bool = False
    """Whether the user gave its length with a break. It then replaces the pause of a paragraph or sentence."""


class Unsupported(NamedTuple):
    """Markup that no model follows."""

    tag: str
    attribute: str = ""


Item = Span | Pause | Unsupported


@dataclass(frozen=True)
class Part:
    """Words that are spoken in one go, with one prosody."""

    spans: tuple[Span, ...] = ()
    spoken: str = ""
    """The words as the model gets them: after the markup, the lexicon and the normaliser."""
    pause_before_s: float | None = None
    """The exact silence before the first word, or None for the model's own. It is 0 after another part's pause."""
    pause_after_s: float | None = None
    """The exact silence after the last word, or None for the model's own."""

    @property
    def written(self) -> str:
        return "".join(span.written for span in self.spans)

    @property
    def text(self) -> str:
        """The words in the user's own spelling, without markup, and with single spaces."""
        return " ".join(without_gaps(self.written).split())

    @property
    def prosody(self) -> Prosody:
        return self.spans[0].prosody if self.spans else Prosody()

    @property
    def has_emphasis(self) -> bool:
        return any(span.emphasis for span in self.spans)

    @property
    def has_pause(self) -> bool:
        return (self.pause_before_s, self.pause_after_s) != (None, None)

    def cut(self, place: int, pause_s: float | None = None) -> tuple["Part", "Part"]:
        """Cuts before a written character, or after the element that holds it. Neither side has its `spoken` yet."""
        before, after = [], []
        for span in self.spans:
            if place <= 0:
                after.append(span)
            elif place >= len(span.written) or span.tag:
                before.append(span)
            else:
                before.append(span._replace(written=span.written[:place]))
                after.append(span._replace(written=span.written[place:]))
            place -= len(span.written)
        head = Part(tuple(before), "", self.pause_before_s, pause_s)
        return head, Part(tuple(after), "", None if pause_s is None else 0.0, self.pause_after_s)
