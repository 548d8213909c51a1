"""The espeak front end: IPA phonemes and pause marks, located word by word."""

from bisect import bisect_right
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, pairwise

from tts_core.text.espeak_library import phonemize
from tts_core.text.espeak_reading import check_readable, readable
from tts_core.text.pauses import clauses
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Segment, word_ranges

_MAX_WORDS = 200  # longer texts go in parts, since matching takes quadratic time


def segments(text: str, voice: str) -> list[Segment]:
    """Returns one segment per word, including the spaces and lone punctuation that follow it."""
    starts = [start for start, _ in word_ranges(text)][1:]
    words = [text[start:end] for start, end in pairwise([0, *starts, len(text)])]
    check_readable(text, voice)
    result: list[Segment] = []
    for first in range(0, len(words), _MAX_WORDS):
        if result:
            result.append(Segment("", [SPACE]))
        result += _in_context(tuple(words[first : first + _MAX_WORDS]), voice)
    return result


@lru_cache(maxsize=2000)  # training reads a small corpus many times over
def _in_context(words: tuple[str, ...], voice: str) -> list[Segment]:
    """Phonemises the words together, and splits the result by aligning it with each word's phonemes in isolation.

    A word alone sounds different ("a", "the"), and espeak's spaces are not the text's: it joins "in the" and splits
    "1984".
    """
    together = _phonemes("".join(words), voice)
    alone = [_phonemes(word.strip(), voice) + SPACE for word in words]
    edits = SequenceMatcher(None, "".join(alone), together, autojunk=False).get_opcodes()
    edit_starts = [edit[1] for edit in edits]
    cuts = []
    for end in accumulate(map(len, alone[:-1])):
        # Cut after whatever became of the space that follows the word.
        kind, alone_start, _, start, stop = edits[bisect_right(edit_starts, end - 1) - 1]
        offset = end - alone_start if kind == "equal" else end - 1 - alone_start
        cuts.append(min(start + offset, stop))
    ranges = pairwise([0, *cuts, len(together)])
    return [Segment(word, list(together[start:end])) for word, (start, end) in zip(words, ranges, strict=True)]


def _phonemes(text: str, voice: str) -> str:
    """Phonemises each clause by itself, since espeak knows the marks of few scripts and reports even fewer."""
    spoken = [
        (phonemize(readable(clause.strip(), voice) + mark, voice), mark)
        for clause, mark in clauses(text)
        if clause.strip()
    ]
    return SPACE.join(phonemes + mark for phonemes, mark in spoken if phonemes)
