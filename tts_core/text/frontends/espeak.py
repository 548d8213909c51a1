"""The espeak front end: IPA phonemes and pause marks, located word by word."""

import re
from bisect import bisect_right
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, pairwise, zip_longest

from tts_core.text.frontends.espeak_arabic import with_arabic_vowels
from tts_core.text.frontends.espeak_english import with_english_readings
from tts_core.text.frontends.espeak_library import holding_espeak, phonemize
from tts_core.text.frontends.espeak_reading import check_readable, readable
from tts_core.text.frontends.ipa import starts_with_vowel
from tts_core.text.pronounced import PRONOUNCED, as_written
from tts_core.text.splitting.pauses import MARKS, clauses
from tts_core.text.vocabulary import SPACE
from tts_core.text.words import Segment, is_spoken, word_ranges

_MAX_WORDS = 200  # longer texts go in parts, since matching takes quadratic time
_POSSESSIVE = re.compile(r"['’]s\b")
# An ordinal and its noun, after an article or in a date. espeak sees an ordinal only before a small letter.
_GERMAN_ORDINAL = re.compile(
    r"\b(?i:[ai]m|beim|vom|zu[mr]|de[mnrs]|die|das) \d{1,3}\. \w"
    r"|\d\. (?:Januar|Februar|März|April|Mai|Ju[nl]i|August|Oktober|(?:Sept|Nov|Dez)ember|Jahrhunderts?)\b"
)


@holding_espeak()
def tokens(text: str, voice: str) -> list[str]:
    """Returns the tokens of `segments`, several times as fast, since it need not find where each word's begin."""
    if PRONOUNCED.search(with_english_readings(text, voice)) or len(list(word_ranges(text))) > _MAX_WORDS:
        return [token for segment in segments(text, voice) for token in segment.tokens]
    check_readable(text, voice)
    return list(_phonemes(text, voice))


@holding_espeak()
def segments(text: str, voice: str) -> list[Segment]:
    """Returns one segment per word, including the spaces and lone punctuation that follow it."""
    text = with_english_readings(text, voice)
    masked = PRONOUNCED.sub(lambda match: "q" * len(match[0]), text)
    starts = [start for start, _ in word_ranges(masked)][1:]
    words = [text[start:end] for start, end in pairwise([0, *starts, len(text)])]
    check_readable(PRONOUNCED.sub(" ", text), voice)
    result: list[Segment] = []
    for first in range(0, len(words), _MAX_WORDS):
        if result:
            result.append(Segment("", [SPACE]))
        some = words[first : first + _MAX_WORDS]
        spoken = _in_context(tuple(PRONOUNCED.sub(_stand_in, word) for word in some), voice)
        result += [_as_pronounced(word, segment, voice) for word, segment in zip(some, spoken, strict=True)]
    return result


def _stand_in(word: re.Match[str]) -> str:
    """Returns a name that has the pronounced word's effect on its neighbours, such as the vowel of "the"."""
    return "Anna" if starts_with_vowel(word[2]) else "Mona"


def _as_pronounced(word: str, spoken: Segment, voice: str) -> Segment:
    """Puts the user's phonemes in place of the stand-in's, and keeps the pause that follows."""
    if not PRONOUNCED.search(word):
        return spoken
    pieces = PRONOUNCED.split(word)  # plain text, then for each pronounced word its spelling, phonemes and plain text
    phonemes = ""
    for plain, given in zip_longest(pieces[::3], pieces[2::3], fillvalue=""):
        if voice.startswith("en") and (possessive := _POSSESSIVE.match(plain)) and phonemes:
            phonemes += "ɪz" if phonemes[-1] in "szʃʒ" else "s" if phonemes[-1] in "ptkfθ" else "z"
            plain = plain[possessive.end() :]
        phonemes += (_phonemes(plain, voice) if is_spoken(plain) else "") + given
    said = "".join(spoken.tokens)
    pause = said[len(said.rstrip(MARKS + SPACE)) :]
    return Segment(as_written(word), list(phonemes.rstrip(MARKS) + pause))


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
    if voice.startswith("de"):
        text = _GERMAN_ORDINAL.sub(lambda match: match[0].lower(), text)
    if voice.partition("+")[0] == "ar":
        text = with_arabic_vowels(text)
    spoken = [
        (phonemize(readable(clause.strip(), voice) + mark, voice), mark)
        for clause, mark in clauses(text)
        if clause.strip()
    ]
    return SPACE.join(phonemes + mark for phonemes, mark in spoken if phonemes)
