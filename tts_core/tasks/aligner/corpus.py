"""Timing a corpus's tokens with a trained aligner, and finding the transcripts that do not fit their audio."""

import csv
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import torch
from lhotse.cut import Cut

from tts_core.data.features import num_frames
from tts_core.data.manifests import transcript, with_custom
from tts_core.data.speech_batch import ALIGNMENT, SpeechCollator
from tts_core.files import atomic_path
from tts_core.models.aligner import Aligner

MAX_CUT_S = 60.0
"""The search takes time and memory in the square of the length."""


class Suspect(NamedTuple):
    misfit: float
    id: str
    note: str
    text: str
    audio: str


def obstacle(cut: Cut, collate: SpeechCollator) -> str | None:
    """Why the cut cannot be aligned, if it cannot."""
    if cut.duration > MAX_CUT_S:
        return f"left out: longer than {MAX_CUT_S:g} s"
    if len(collate.tokens(cut)) > num_frames(cut.duration, collate.mel):
        return "left out: more tokens than frames"
    return None


@dataclass
class CorpusAligner:
    model: Aligner
    collate: SpeechCollator
    suspects: list[Suspect] = field(default_factory=list)
    """Every cut seen so far."""

    def aligned(self, cuts: Iterable[Cut]) -> Iterator[Cut]:
        device = self.model.dct.device
        for cut in cuts:
            audio = str(cut.recording.sources[0].source) if cut.has_recording else ""
            if note := obstacle(cut, self.collate):
                self.suspects.append(Suspect(math.inf, cut.id, note, transcript(cut), audio))
                continue
            mel, frames, ids, num_tokens = (tensor.to(device) for tensor in self.collate([cut])[:4])
            with torch.no_grad():
                alignment = self.model.align(mel, frames, ids, num_tokens)
            self.suspects.append(Suspect(round(float(alignment.misfit), 2), cut.id, "", transcript(cut), audio))
            pairs = list(zip(self.collate.tokens(cut), alignment.durations[0].tolist(), strict=True))
            yield with_custom(cut, {ALIGNMENT: pairs})

    def write_suspects(self, path: Path) -> list[Suspect]:
        """Worst first."""
        ranked = sorted(self.suspects, key=lambda suspect: -suspect.misfit)
        with atomic_path(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows([Suspect._fields, *ranked])
        return ranked
