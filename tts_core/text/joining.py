"""Joining a prompt's transcript and its target text."""

from tts_core.text.words import UNSPACED


def join_texts(first: str, second: str) -> str:
    """Joins two texts with a space, or with none next to Chinese or Japanese."""
    return first + ("" if not first or UNSPACED.search(first[-1] + second[:1]) else " ") + second
