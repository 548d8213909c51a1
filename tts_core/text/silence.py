"""The space as the token of silence."""

from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Tokenized, WordSpan


def with_silence(text: Tokenized) -> Tokenized:
    """Returns the text with a space at both ends, so that an aligner has a token for the silence there."""
    before, after = ([] if edge == [SPACE] else [SPACE] for edge in (text.tokens[:1], text.tokens[-1:]))
    words = [WordSpan(word.text, word.start + len(before), word.end + len(before)) for word in text.words]
    return Tokenized([*before, *text.tokens, *after], words)
