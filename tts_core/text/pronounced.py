"""Words whose phonemes the user gave. They travel inside the text, as Unicode's interlinear annotations."""

import re
from collections.abc import Callable

_ANCHOR, _SEPARATOR, _END = "\ufff9\ufffa\ufffb"
PRONOUNCED = re.compile(f"{_ANCHOR}([^{_ANCHOR}-{_END}]+){_SEPARATOR}([^{_ANCHOR}-{_END}]+){_END}")
"""Its groups are the written form and the phonemes."""
MASK = "\ufffc"


def pronounced(written: str, phonemes: str) -> str:
    return f"{_ANCHOR}{written}{_SEPARATOR}{phonemes}{_END}"


def as_written(text: str) -> str:
    return PRONOUNCED.sub(r"\1", text)


def without_annotation_marks(text: str) -> str:
    """For a user's text, in which these characters can only be debris."""
    return re.sub(f"[{_ANCHOR}-\ufffc]", "", text)


def around_pronounced(change: Callable[[str], str], text: str, as_name: bool = False) -> str:
    """Applies `change` to the whole text, with `MASK` for each pronounced word. `as_name` puts a capital before it."""
    if _ANCHOR not in text:
        return change(text)
    words, mask = (match[0] for match in PRONOUNCED.finditer(text)), "Q" * as_name + MASK
    return re.sub(f"(?i){mask}", lambda _: next(words, ""), change(PRONOUNCED.sub(mask, text)))
