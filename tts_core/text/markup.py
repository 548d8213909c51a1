"""What a text's markup and layout ask for: stretches of words, their prosody, and pauses."""

from typing import NamedTuple

PARAGRAPH_PAUSE_S = 0.75
SENTENCE_PAUSE_S = 0.4


class Prosody(NamedTuple):
    rate: float = 1.0
    """A factor of the speaking rate."""
    pitch: float = 0.0
    """In semitones."""
    volume: float = 1.0
    """A factor of the amplitude."""


class Span(NamedTuple):
    """A stretch of text, as the user wrote it."""

    written: str
    prosody: Prosody = Prosody()
    tag: str = ""
    """The SSML element that says how to read it: sub, phoneme or say-as."""
    attributes: tuple[tuple[str, str], ...] = ()


class Pause(NamedTuple):
    duration_s: float
    is_stated: bool = False
    """Whether the user gave its length with a break. It then replaces the pause of a paragraph or sentence."""


class Unsupported(NamedTuple):
    """Markup that no model follows."""

    tag: str
    attribute: str = ""


Item = Span | Pause | Unsupported
