"""The measures of score.json: their names, how they are pooled over utterances, and how they are printed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Entry = Mapping[str, Any]
"""The scores of one audio file, as score.json holds them."""


@dataclass(frozen=True)
class Measure:
    key: str
    title: str
    style: str
    better: Literal["higher", "lower"] | None
    total: str | None = None
    """The key of an entry that is summed. By default it is `key`."""
    weight: str | None = None
    """The key of an entry whose sum divides the total. By default, every utterance weighs 1."""
    depends_on: Sequence[str] = ()
    """The settings that two runs must share for this measure to be comparable."""

    def covers(self, entry: Entry) -> bool:
        return entry.get(self.total or self.key) is not None

    def terms(self, entries: Sequence[Entry]) -> np.ndarray:
        """Returns the total and weight [utterances, 2] of each entry that has this measure."""
        total = self.total or self.key
        pairs = [(each[total], each[self.weight] if self.weight else 1) for each in entries if self.covers(each)]
        return np.array(pairs, dtype=float).reshape(-1, 2)

    def show(self, value: float | None, bounds: Sequence[float] | None = None, sign: str = "") -> str:
        if value is None:
            return ""
        style = sign + self.style
        return f"{value:{style}} ({bounds[0]:{style}} to {bounds[1]:{style}})" if bounds else f"{value:{style}}"


_ASR, _SPEAKER = ("asr", "language", "spell_digits"), ("speaker_model",)
MEASURES = (
    Measure("wer", "WER", ".2%", "lower", "word_errors", "num_words", _ASR),
    Measure("cer", "CER", ".2%", "lower", "character_errors", "num_characters", _ASR),
    Measure("mean_wer", "mean WER", ".2%", "lower", "wer", depends_on=_ASR),
    Measure("mean_cer", "mean CER", ".2%", "lower", "cer", depends_on=_ASR),
    Measure("quality", "predicted quality", ".2f", "higher", depends_on=("quality_model",)),
    Measure("speaker_similarity", "similarity to prompt", ".3f", "higher", depends_on=_SPEAKER),
    Measure("recording_similarity", "similarity to recording", ".3f", "higher", depends_on=_SPEAKER),
    Measure("voice_similarity", "similarity to speaker", ".3f", "higher", depends_on=(*_SPEAKER, "recordings")),
    Measure("pitch_spread", "pitch spread (semitones)", ".2f", None),
    Measure("pesq", "PESQ", ".2f", "higher"),
    Measure("stoi", "STOI", ".3f", "higher"),
    Measure("mel_distance", "mel distance", ".3f", "lower"),
)
NO_LISTENER = "A quality predictor is no listener: it can miss wrong words and flat intonation, so listen too."


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lays out a table of text cells for the terminal."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
