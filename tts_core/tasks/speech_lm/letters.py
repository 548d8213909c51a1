"""Semantic tokens timed letter by letter from the aligner's durations, which works for any vocabulary."""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

import torch
from lhotse.cut import Cut

from tts_core.base.errors import UserError
from tts_core.data.speech_batch import alignment
from tts_core.tasks.speech_lm.words import SpeechSegment
from tts_core.text.vocabulary import SPACE


def timed_words(cut: Cut, utterance: SpeechSegment) -> list[SpeechSegment]:
    """Splits an aligned cut into its words. Each takes the silence after it, and the first also that before it."""
    (symbols, frames), words = alignment(cut), utterance.text.split()
    sizes = [len(list(run)) for is_space, run in groupby(symbols, SPACE.__eq__) if not is_space]
    if len(sizes) != len(words):
        raise UserError(
            f"cut {cut.id} has {len(words)} words, and its alignment {len(sizes)}: align it with the char front end "
            "and the LM's --spell-out, give the LM phonemes, or set --spliced-share and --guidance-weight to 0"
        )
    places = [(0, -1)]  # the word and the letter of each symbol. The first symbol is the opening silence
    for number, (word, size) in enumerate(zip(words, sizes, strict=True)):
        places += [(number, index * len(word) // size) for index in range(size + 1)]
    ends, count = torch.tensor(frames).cumsum(dim=0), len(utterance.tokens)
    middles = (torch.arange(count) + 0.5) * ends[-1] / count
    word_of, letter_of = torch.tensor(places)[torch.searchsorted(ends, middles)].T
    return [
        SpeechSegment(word, utterance.tokens[word_of == number], letter_of[word_of == number])
        for number, word in enumerate(words)
    ]


def with_swapped_endings(utterances: Sequence[list[SpeechSegment]], rng: random.Random) -> list[list[SpeechSegment]]:
    """Makes new words, by swapping the endings of words in the middle of a letter that they share.

    Most words of an open vocabulary occur once, so an LM would learn their tokens by heart rather than from their
    letters. The sounds on both sides of a seam keep their real neighbours.
    """
    made, seams = [list(own) for own in utterances], defaultdict(list)
    for row, own in enumerate(utterances):
        for number, word in enumerate(own):
            assert word.letters is not None
            spoken = word.letters.tolist()
            if inner := [index for index in range(1, len(word.text) - 1) if index in spoken]:
                letter = rng.choice(inner)
                token = spoken.index(letter) + spoken.count(letter) // 2
                # Only last words swap with last words, whose endings hold the closing silence.
                seams[word.text[letter], number == len(own) - 1].append((row, number, letter, token))
    for group in seams.values():
        for (row, number, letter, token), other in zip(group, rng.sample(group, len(group)), strict=True):
            head, tail, (tail_letter, tail_token) = utterances[row][number], utterances[other[0]][other[1]], other[2:]
            assert head.letters is not None and tail.letters is not None
            made[row][number] = SpeechSegment(
                head.text[:letter] + tail.text[tail_letter:],
                torch.cat([head.tokens[:token], tail.tokens[tail_token:]]),
                torch.cat([head.letters[:token], tail.letters[tail_token:] + letter - tail_letter]),
            )
    return made
