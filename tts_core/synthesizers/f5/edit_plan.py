"""Planning an edit: finding a recording's words, and laying out the frames that stay and the gaps to fill."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.activity import speech_range
from tts_core.base.errors import UserError
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.f5.changes import Change, find_changes, sounding_spans
from tts_core.synthesizers.f5.edit_fit import Fit
from tts_core.synthesizers.f5.planner import MAX_CHUNK_S
from tts_core.synthesizers.f5.timing import AlignedTiming, Prompt, whole_frames
from tts_core.text.reader import Reader
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import check_speakable
from tts_core.text.words import Tokenized

MARGIN_FRAMES = 4
"""A gap takes in this much of each neighbour: the aligner errs a little, and a sound colours those next to it."""
_MIN_KEPT_FRAMES = 6  # closer gaps become one, since each needs room for its fade
_MAX_MISFIT = 0.7  # relative to the misfit of the same tokens in reverse


class Gap(NamedTuple):
    old: slice
    """The frames of the recording that go."""
    new: slice
    """The frames of the result that take their place."""
    old_words: slice
    new_words: slice


class EditPlan(NamedTuple):
    old_words: list[str]
    words: list[tuple[str, int, int]]
    """Each word of the result, with its start and end frame."""
    tokens: list[str]
    durations: Tensor
    gaps: list[Gap]

    def spread(self, recorded: Tensor) -> Tensor:
        """Moves the recording's frames [frames, ...] to their places in the result, with zeros in the gaps."""
        pieces: list[Tensor] = []
        done = 0
        for gap in self.gaps:
            blank = recorded.new_zeros(gap.new.stop - gap.new.start, *recorded.shape[1:])
            pieces, done = [*pieces, recorded[done : gap.old.start], blank], gap.old.stop
        return torch.cat([*pieces, recorded[done:]])


class EditPlanner:
    def __init__(self, spec: F5Spec, timing: AlignedTiming, reader: Reader, check_fit: bool) -> None:
        self._spec, self._timing, self._reader, self._checks_fit = spec, timing, reader, check_fit

    def __call__(self, recording: Prompt, name: str, old_text: str, new_text: str, speed: float) -> EditPlan:
        old, new = self._tokenized(old_text, "--text"), self._tokenized(new_text, "--new-text")
        recorded = self._align(recording, old, name)
        of_bytes = self._spec.tokenizer.config.frontend == "byte"
        if not (changes := find_changes(old, new, of_bytes)):
            raise UserError("--new-text has the same words as --text: letter case and punctuation alone are no edit")
        predicted = self._timing.durations_like(new, old, recorded) / speed
        fresh = torch.zeros(len(new.tokens), dtype=torch.long)
        for change in changes:
            if len(shares := predicted[change.new]):
                fresh[change.new] = whole_frames(shares, max(len(shares), round(float(shares.sum()))), minimum=1)
            if (duration_s := int(fresh[change.new].sum()) * self._spec.mel.frame_shift_s) > MAX_CHUNK_S:
                raise UserError(
                    f"one edit would add {duration_s:.0f} s of speech, and the limit is {MAX_CHUNK_S:g} s: "
                    "make it in parts, or use tts-core synthesize"
                )
        if self._checks_fit:
            self._check_fit(recording, name, old, recorded, changes, of_bytes)

        # These are indices into the old tokens followed by the new ones.
        order, offset = _merged_order(changes, len(old.tokens)), len(old.tokens)
        tokens, durations = [*old.tokens, *new.tokens], torch.cat([recorded, fresh])[order]
        spans = [(each.start, each.stop) for each in sounding_spans(old, of_bytes)]
        spans += [(offset + each.start, offset + each.stop) for each in sounding_spans(new, of_bytes)]
        places, bounds = {index: place for place, index in enumerate(order)}, _bounds(durations)
        kept = sorted((places[start], places[end - 1] + 1) for start, end in spans if start in places)
        return EditPlan(
            [word.text for word in old.words],
            [(word.text, bounds[start], bounds[end]) for word, (start, end) in zip(new.words, kept, strict=True)],
            [tokens[index] for index in order],
            durations,
            _gaps(changes, recorded, fresh),
        )

    def _tokenized(self, text: str, flag: str) -> Tokenized:
        assert self._reader.tokenizer
        try:
            check_speakable(text)
            return with_silence(self._reader.tokenizer.split(self._reader.normalized(text)))
        except UserError as error:
            raise UserError(f"in {flag}: {error}") from error

    def _check_fit(
        self, recording: Prompt, name: str, text: Tokenized, recorded: Tensor, changes: Sequence[Change], of_bytes: bool
    ) -> None:
        words, bounds = sounding_spans(text, of_bytes), _bounds(recorded)
        fit = Fit(recording.mel, words, recorded, self._timing.durations_like(text, text, recorded))
        for change in changes:
            near = " ".join(
                word.text for word in text.words[max(0, change.old_words.start - 1) : change.old_words.stop + 1]
            )
            if fit.has_other_speech(change.old_words):
                fault = f"it seems to lack a word around {near!r}"
            elif (index := fit.unspoken_word(change.old_words)) is not None:
                fault = f"{text.words[index].text!r} does not seem to be spoken"
            else:
                continue
            raise UserError(
                f"--text does not fit {name} at {bounds[change.old.start] * self._spec.mel.frame_shift_s:.1f} s, so "
                f"the edit could cut other words: {fault}. Give exactly the words that are spoken, with any "
                "hesitation. If they are exact already, give --check-fit False and listen to the result"
            )

    def _align(self, recording: Prompt, text: Tokenized, name: str) -> Tensor:
        """Returns each token's frames. Only the speech is aligned, since long silence would skew the features."""
        config = self._spec.mel
        spoken = speech_range(recording.audio, config.sample_rate)
        first, end = spoken.start // config.hop_length, min(spoken.stop // config.hop_length + 1, len(recording.mel))
        if len(text.tokens) > end - first:
            raise UserError(f"--text is too long for {name}: give only the words spoken in it")
        durations, misfit = self._timing.align(recording.mel[first:end], text)
        # How large a misfit is usual depends on the aligner and the voice, so it is compared with that of nonsense.
        _, worst = self._timing.align(recording.mel[first:end], Tokenized(text.tokens[::-1], []))
        if misfit > _MAX_MISFIT * worst:
            raise UserError(f"--text does not fit {name}: give exactly the words that are spoken in it")
        durations[0] += first
        durations[-1] += len(recording.mel) - end
        return durations


def _merged_order(changes: Sequence[Change], num_old: int) -> list[int]:
    order, done = [], 0
    for change in changes:
        order += [*range(done, change.old.start), *range(num_old + change.new.start, num_old + change.new.stop)]
        done = change.old.stop
    return [*order, *range(done, num_old)]


def _gaps(changes: Sequence[Change], recorded: Tensor, fresh: Tensor) -> list[Gap]:
    bounds, shift = _bounds(recorded), 0
    gaps: list[Gap] = []
    for old, new, old_words, new_words in changes:
        frames = slice(max(0, bounds[old.start] - MARGIN_FRAMES), min(bounds[old.stop] + MARGIN_FRAMES, bounds[-1]))
        growth = int(fresh[new].sum() - recorded[old].sum())
        gap = Gap(frames, slice(frames.start + shift, frames.stop + shift + growth), old_words, new_words)
        if gaps and frames.start - gaps[-1].old.stop < _MIN_KEPT_FRAMES:
            gap = Gap(*(slice(first.start, last.stop) for first, last in zip(gaps.pop(), gap, strict=True)))
        gaps.append(gap)
        shift += growth
    return gaps


def _bounds(durations: Tensor) -> list[int]:
    return F.pad(durations.cumsum(dim=0), (1, 0)).tolist()
