"""One text after another, as a prompt's transcript and its target are read."""

from tts_core.text.words import UNSPACED


def join_texts(first: str, second: str) -> str:
    """With a space, except next to Chinese or Japanese."""
    return first + ("" if not first or UNSPACED.search(first[-1] + second[:1]) else " ") + second
