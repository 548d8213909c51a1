"""Word and character error rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import fmean

from tts_core.base.errors import require
from tts_core.evaluate.words import comparable_words, join_words


@dataclass(frozen=True)
class Comparison:
    alignment: Sequence[tuple[str, str]]
    """Pairs of (reference word, hypothesis word). An insertion or deletion has an empty string on one side."""
    character_errors: int
    num_characters: int

    @property
    def num_words(self) -> int:
        return sum(bool(ref) for ref, _ in self.alignment)

    @property
    def word_errors(self) -> int:
        return sum(ref != hyp for ref, hyp in self.alignment)

    @property
    def wer(self) -> float:
        return self.word_errors / max(self.num_words, 1)

    @property
    def cer(self) -> float:
        return self.character_errors / max(self.num_characters, 1)


@dataclass(frozen=True)
class ErrorRates:
    """Error rates as fractions. `wer` and `cer` pool the errors of all utterances; the means weight each equally."""

    wer: float
    cer: float
    mean_wer: float
    mean_cer: float
    num_utterances: int


def compare(reference: str, hypothesis: str, language: str | None = None, spell_digits: bool = False) -> Comparison:
    levenshtein = require("rapidfuzz.distance", "score").Levenshtein  # whose memory is linear in the length
    ref, hyp = comparable_words(reference, hypothesis, language, spell_digits)
    alignment = [
        pair
        for edit in levenshtein.opcodes(ref, hyp)
        for pair in zip_longest(ref[edit.src_start : edit.src_end], hyp[edit.dest_start : edit.dest_end], fillvalue="")
    ]
    characters = join_words(ref)
    return Comparison(alignment, levenshtein.distance(characters, join_words(hyp)), len(characters))


def summarize(comparisons: Sequence[Comparison]) -> ErrorRates:
    return ErrorRates(
        wer=sum(c.word_errors for c in comparisons) / max(sum(c.num_words for c in comparisons), 1),
        cer=sum(c.character_errors for c in comparisons) / max(sum(c.num_characters for c in comparisons), 1),
        mean_wer=fmean(c.wer for c in comparisons),
        mean_cer=fmean(c.cer for c in comparisons),
        num_utterances=len(comparisons),
    )
