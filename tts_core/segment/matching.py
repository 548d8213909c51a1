"""Following a reader through a text, by what a recogniser heard in each phrase.

The reader may skip text, say other things, and go back for a retake. The recogniser may get every third letter wrong.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment

from tts_core.segment.transcript import Break, Passage, Transcript

# Scores are in letters. Unrelated phrases differ in about three letters of four, and so score below zero.
_ERROR_COST = 1.8
_JUMP_COST = {Break.SENTENCE: 3.0, Break.CLAUSE: 6.0, Break.WORD: 8.0}  # of leaving the text, or of entering it
_PAUSE_COST = {Break.SENTENCE: 0.0, Break.CLAUSE: 0.5, Break.WORD: 1.5}
_BEAM = 8
_QUERY_LETTERS = 48
_NEARBY_LETTERS = 3000
_SURE_RATIO = 70
_RETAKE_PHRASES = 30

# Recognisers mostly swap letters. A stretch that is much longer on one side is a word that the other side lacks.
_MAX_ERROR_RATE = 0.4
_MAX_SURPLUS = 6
_MAX_SURPLUS_AT_EDGE = 3
_MAX_WRONG_STRETCH = 20

# A number may be in digits on one side and in words on the other, which then has more letters at little cost.
_LETTERS_PER_DIGIT = 8
_NUMBER_DISCOUNT = 0.85


class _Path(NamedTuple):
    score: float
    word: int
    """The next word to be read."""
    passage: Passage | None = None
    before: "_Path | None" = None


def follow_reader(heard: Sequence[str], transcript: Transcript) -> list[Passage]:
    """Returns the words of each phrase that is in the transcript, by a beam search. `heard` holds `plain_letters`."""
    beam: list[_Path] = []
    outside = _Path(0.0, 0)  # the best path on which the reader is not in the text
    for index, letters in enumerate(heard):
        query = "".join(heard[index : index + _QUERY_LETTERS])[:_QUERY_LETTERS]
        entries = [
            outside._replace(score=outside.score - _JUMP_COST[transcript.breaks[word]], word=word)
            for word in _likely_starts(query, transcript, outside.word)
        ]
        paths = [longer for path in beam + entries for longer in _extended(path, index, letters, transcript)]
        best_by_word = {path.word: path for path in sorted(paths, key=_score)}
        beam = nlargest(_BEAM, best_by_word.values(), key=_score)
        exits = [path._replace(score=path.score - _JUMP_COST[transcript.breaks[path.word]]) for path in beam]
        outside = max([outside, *exits], key=_score)
    passages: list[Passage] = []
    last = outside
    while last.passage and last.before:
        passages.append(_without_unread_number(last.passage, heard[last.passage.phrases.start], transcript))
        last = last.before
    return passages[::-1]


def _without_unread_number(passage: Passage, heard: str, transcript: Transcript) -> Passage:
    """A page's number is so short that the search would rather add it to a phrase than jump over it."""
    words = passage.words
    for edge, rest in ((slice(1), slice(1, None)), (slice(-1, None), slice(-1))):
        if transcript.letters_of(words[edge]).isdecimal():
            words = min(words, words[rest], key=lambda own: Levenshtein.distance(heard, transcript.letters_of(own)))
    return passage._replace(words=words)


def _score(path: _Path) -> float:
    return path.score


def _likely_starts(query: str, transcript: Transcript, expected: int) -> set[int]:
    """Returns the words around the best match for `query`. The whole text is searched only if none is nearby."""
    middle, starts = transcript.offsets[expected], {expected}
    for first, last in ((max(0, middle - _NEARBY_LETTERS), middle + _NEARBY_LETTERS), (0, len(transcript.letters))):
        if found := partial_ratio_alignment(query, transcript.letters[first:last]):
            word = bisect_left(transcript.offsets, first + found.dest_start)
            starts.update(range(max(0, word - 2), min(word + 2, len(transcript))))
            if found.score >= _SURE_RATIO:
                break
    return starts


def _extended(path: _Path, index: int, letters: str, transcript: Transcript) -> Iterator[_Path]:
    """Yields the path with each number of further words that phrase `index` may hold."""
    start, num_digits = transcript.offsets[path.word], _count_digits(letters)
    sizes = len(letters) // 4, 1.5 * len(letters) + 12 + _LETTERS_PER_DIGIT * num_digits
    first, last = (bisect_left(transcript.offsets, start + size) for size in sizes)
    for end in range(max(path.word, first - 1), min(last, len(transcript)) + 1):
        written = transcript.letters[start : transcript.offsets[end]]
        surplus = len(written) - len(letters)
        spelled = min(abs(surplus), _LETTERS_PER_DIGIT * (num_digits if surplus > 0 else _count_digits(written)))
        errors = Levenshtein.distance(letters, written) - _NUMBER_DISCOUNT * spelled
        gain = len(letters) - _ERROR_COST * errors - _PAUSE_COST[transcript.breaks[end]]
        yield _Path(path.score + gain, end, Passage(range(index, index + 1), range(path.word, end)), path)


def _count_digits(letters: str) -> int:
    return 0 if letters.isalpha() else sum(map(str.isdigit, letters))


def last_takes(passages: Sequence[Passage]) -> list[Passage]:
    """Returns the passages without those whose words are read again soon afterwards."""

    def is_redone(early: Passage, late: Passage) -> bool:
        overlap = max(early.words.start, late.words.start) < min(early.words.stop, late.words.stop)
        return overlap and late.phrases.start - early.phrases.stop < _RETAKE_PHRASES

    return [
        passage
        for index, passage in enumerate(passages, 1)
        if not any(is_redone(passage, later) for later in passages[index : index + _RETAKE_PHRASES])
    ]


def agrees(heard: str, transcript: Transcript, words: range) -> bool:
    """Returns whether the letters that were heard differ from these words only as a recogniser's errors do."""
    written = transcript.letters_of(words)
    errors = 0
    for said, read in _differences(heard, written):
        stretches = heard[said], written[read]
        if len(stretches[0]) < len(stretches[1]) and _count_digits(stretches[0]) < _count_digits(stretches[1]):
            return False  # a number that was not read would be spelled out in training
        allowance = _LETTERS_PER_DIGIT * _count_digits(min(stretches, key=len))
        shorter, longer = sorted(map(len, stretches))
        opens, closes = read.start == 0, read.stop == len(written)
        in_doubt = (opens and transcript.breaks[words.start] != Break.SENTENCE) or (
            closes and transcript.breaks[words.stop] != Break.SENTENCE
        )
        if longer - shorter - allowance > (_MAX_SURPLUS_AT_EDGE if in_doubt else _MAX_SURPLUS):
            return False
        if longer - allowance > _MAX_WRONG_STRETCH:
            return False
        errors += 0 if allowance else Levenshtein.distance(*stretches)
    return errors <= _MAX_ERROR_RATE * len(written)


def _differences(heard: str, written: str) -> Iterator[tuple[slice, slice]]:
    """Yields the stretches of both between their matching runs. Runs of under three letters are mostly chance."""
    said = read = 0
    for block in Levenshtein.opcodes(heard, written).as_matching_blocks():
        if block.size >= 3 or block.size == 0:  # an empty block ends the list
            yield slice(said, block.a), slice(read, block.b)
            said, read = block.a + block.size, block.b + block.size
