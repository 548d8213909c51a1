"""IPA phonemes from espeak-ng, which is bundled with Piper."""

from bisect import bisect_right
from difflib import SequenceMatcher
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any

from tts_core.base.errors import UserError, require
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Segment, word_ranges

_MAX_WORDS = 200  # longer texts go in parts, since matching takes quadratic time


def segments(text: str, voice: str) -> list[Segment]:
    """Returns one segment per word, including the spaces and lone punctuation that follow it."""
    starts = [start for start, _ in word_ranges(text)][1:]
    words = [text[start:end] for start, end in pairwise([0, *starts, len(text)])]
    result: list[Segment] = []
    for first in range(0, len(words), _MAX_WORDS):
        if result:
            result.append(Segment("", [SPACE]))
        result += _in_context(words[first : first + _MAX_WORDS], voice)
    return result


def _in_context(words: list[str], voice: str) -> list[Segment]:
    """Phonemises the words together, and splits the result by aligning it with each word's phonemes in isolation.

    A word alone sounds different ("a", "the"), and espeak's spaces are not the text's: it joins "in the" and splits
    "1984".
    """
    together = _phonemes("".join(words), voice)
    alone = [_word_phonemes(word.strip(), voice) + SPACE for word in words]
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
    try:
        sentences = _phonemizer().phonemize(voice, text.replace("\0", ""))
    except (RuntimeError, ValueError) as error:
        raise UserError(f"espeak has no voice {voice!r}: give --espeak-voice a code such as en-us, de or ru") from error
    return SPACE.join(SPACE.join("".join(sentence) for sentence in sentences).split())


_word_phonemes = lru_cache(maxsize=100_000)(_phonemes)


@cache
def _phonemizer() -> Any:
    return require("piper.phonemize_espeak", "piper").EspeakPhonemizer()
