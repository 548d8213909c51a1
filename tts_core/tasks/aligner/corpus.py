"""Force-aligning a corpus with a trained aligner, and scoring how well each transcript fits its audio."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import torch
from lhotse.cut import Cut

from tts_core.data.config import DataConfig
from tts_core.data.features import num_frames
from tts_core.data.manifests import transcript, with_custom
from tts_core.data.speech_batch import ALIGNMENT, SpeechCollator
from tts_core.models.aligner import Aligner
from tts_core.tasks.aligner.suspects import Suspect
from tts_core.text.espeak_reading import UnreadableText
from tts_core.text.vocabulary import describe

MAX_CUT_S = 60.0
"""The longest cut to align. Monotonic alignment search takes time and memory quadratic in the length."""
_CUTS_SORTED_AT_ONCE = 500


def skip_reason(cut: Cut, collate: SpeechCollator) -> str | None:
    """Returns why the cut cannot be aligned, or None if it can."""
    if cut.duration > MAX_CUT_S:
        return f"left out: longer than {MAX_CUT_S:g} s"
    try:
        tokens = collate.tokens(cut)
    except UnreadableText as error:
        return f"left out: {error}"
    if len(tokens) > num_frames(cut.duration, collate.mel):
        return "left out: more tokens than frames"
    if unknown := [token for token in dict.fromkeys(tokens) if token not in collate.tokenizer.vocabulary]:
        return f"left out: the vocabulary lacks {describe(unknown)}"
    return None


@dataclass
class CorpusAligner:
    model: Aligner
    collate: SpeechCollator
    limits: DataConfig
    """The limits on the size of a batch."""
    suspects: list[Suspect] = field(default_factory=list)
    """One entry for every cut seen so far."""

    def aligned(self, cuts: Iterable[Cut]) -> Iterator[Cut]:
        """Yields the cuts in their original order, with token durations attached. Unalignable cuts are left out."""
        remaining = iter(cuts)
        while group := list(islice(remaining, _CUTS_SORTED_AT_ONCE)):
            fit = []
            for cut in group:
                if note := skip_reason(cut, self.collate):
                    self._note(cut, math.inf, note)
                else:
                    fit.append(cut)
            found: dict[int, tuple[list[int], float]] = {}
            for batch in self.limits.batches_by_length(fit):
                found.update(zip(batch, self._align([fit[index] for index in batch]), strict=True))
            for index, cut in enumerate(fit):
                tokens, (durations, misfit) = self.collate.tokens(cut), found[index]
                self._note(cut, misfit)
                yield with_custom(cut, {ALIGNMENT: list(zip(tokens, durations[: len(tokens)], strict=True))})

    @torch.no_grad()
    def _align(self, cuts: list[Cut]) -> list[tuple[list[int], float]]:
        """Returns each cut's token durations in frames, padded to the batch's length, and its misfit score."""
        inputs = (tensor.to(self.model.dct.device, non_blocking=True) for tensor in self.collate(cuts)[:4])
        mel, frames, ids, num_tokens = inputs
        alignment = self.model.align(mel, frames, ids, num_tokens)
        misfits = self.model.gain_without_text(mel, frames, alignment)
        return list(zip(alignment.durations.tolist(), misfits.tolist(), strict=True))

    def _note(self, cut: Cut, misfit: float, note: str = "") -> None:
        audio = str(cut.recording.sources[0].source) if cut.has_recording else ""
        self.suspects.append(Suspect(misfit, cut.id, note, transcript(cut), audio, cut.start, round(cut.end, 6)))
