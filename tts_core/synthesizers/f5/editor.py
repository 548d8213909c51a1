"""Editing the words of a recording: an aligned F5 fills the gaps that the changes leave."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Generator, Tensor
from torch.utils._pytree import tree_map_only

from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.audio.resampling import resample
from tts_core.audio.splice import Patch, Recording, splice
from tts_core.base.errors import UserError
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request, Result, Word
from tts_core.models.f5.intonation import join_pitch
from tts_core.models.f5.text import Text
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.chunks import map_chunks
from tts_core.synthesizers.f5.edit_plan import EditPlan, EditPlanner, Gap
from tts_core.synthesizers.f5.planner import TextPlanner
from tts_core.synthesizers.f5.prompts import normalized_prompt
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer, Infill
from tts_core.synthesizers.f5.timing import AlignedTiming, Prompt
from tts_core.synthesizers.recordings import load_recording
from tts_core.text.phrasing import phrasing_features

CONTEXT_S = 2.0
"""The model hears this much of the recording on each side of a gap."""
_GAPS_AT_ONCE = 4


class Edit(NamedTuple):
    """A stretch that was replaced, with its fades. The times are whole samples."""

    old_text: str
    new_text: str
    old_start_s: float
    old_end_s: float
    start_s: float
    end_s: float


@dataclass(frozen=True, kw_only=True)
class EditResult(Result):
    """`audio` is the mean of the channels, which `save` keeps apart."""

    edits: Sequence[Edit]
    recording: Recording

    def save(self, path: str | Path) -> None:
        """Saves a WAV or FLAC file with the original's sample rate, channels and sample type."""
        self.recording.write(Path(path))


@dataclass(frozen=True)
class F5Editor:
    """A synthesizer for requests whose prompt is the recording to edit, and whose text is what that should say."""

    synthesizer: F5Synthesizer
    spec: F5Spec
    planner: EditPlanner

    @classmethod
    def of(cls, synthesizer: object) -> "F5Editor":
        cure = "use an F5 model of text that was trained with --conditioning aligned"
        if not isinstance(synthesizer, F5Synthesizer) or not isinstance(synthesizer.planner, TextPlanner):
            raise UserError(f"this model cannot edit, since it does not fill gaps in speech from text: {cure}")
        spec, timing = synthesizer.spec, synthesizer.planner.timing
        if not isinstance(spec, F5Spec) or not isinstance(timing, AlignedTiming):
            raise UserError(f"a padded F5 cannot edit, since it has no aligner to find the words with: {cure}")
        return cls(synthesizer, spec, EditPlanner(spec, timing))

    def edit(self, audio: Path, text: str, new_text: str, seed: int, **settings: Any) -> EditResult:
        """`settings` replace those of the synthesizer's `SpeakConfig`."""
        config = replace(self.synthesizer.config, **settings)
        editor = replace(self, synthesizer=replace(self.synthesizer, config=config))
        [result] = synthesize_batch(editor, [Request("edit", new_text, audio, text)], seed)
        assert isinstance(result, EditResult)
        return result

    @property
    def fingerprint(self) -> str:
        return f"edit {self.synthesizer.fingerprint}"

    def cost(self, request: Request) -> float:
        return self.synthesizer.cost(request)

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        return [self._edited(*pair) for pair in zip(requests, generators, strict=True)]

    def _edited(self, request: Request, generator: Generator) -> EditResult:
        path, synthesizer = request.prompt_audio, self.synthesizer
        assert isinstance(path, Path) and request.prompt_text is not None
        heard = normalized_prompt(load_recording(path, self.spec.mel.sample_rate), self.spec, str(path))
        plan = self.planner(heard, str(path), request.prompt_text, request.text, synthesizer.config.speed)
        known = plan.spread(torch.ones(len(heard.mel), dtype=torch.bool))
        ids = torch.tensor(self.spec.tokenizer.vocabulary.ids(plan.tokens))
        whole = Infill(
            plan.spread(heard.mel), known, ids, plan.durations, self._pitch(heard, plan, ids, known), generator
        )

        context = round(CONTEXT_S / self.spec.mel.frame_shift_s)
        windows = [slice(max(0, gap.new.start - context), gap.new.stop + context) for gap in plan.gaps]
        infills = [_cropped(whole, window) for window in windows]
        [mels] = map_chunks(lambda batch: deque(synthesizer.infill(batch), maxlen=1).pop(), [infills], _GAPS_AT_ONCE)
        original = Recording.read(path)
        patches = [
            self._patch(gap, window.start, synthesizer.vocode(mel) / heard.gain, original.sample_rate)
            for gap, window, mel in zip(plan.gaps, windows, mels, strict=True)
        ]
        return self._result(plan, *splice(original, patches))

    def _pitch(self, heard: Prompt, plan: EditPlan, ids: Tensor, known: Tensor) -> Tensor | None:
        """Returns the recording's pitch, and in the gaps a predicted one that meets it on both sides."""
        if not (intonation := self.synthesizer.model.intonation):
            return None
        recorded = pitch_of_mel_frames(heard.audio, self.spec.mel, len(heard.mel))
        phrasing = torch.from_numpy(phrasing_features(plan.tokens))
        text = Text(ids[None], torch.tensor([len(ids)]), plan.durations[None], phrasing[None])
        text = tree_map_only(Tensor, lambda each: each.to(self.synthesizer.device), text)
        pitch = join_pitch(plan.spread(recorded), intonation.predict(text, len(known), recorded, 0), known)
        return pitch.where(known, pitch * 2 ** (self.synthesizer.config.pitch / 12))

    def _patch(self, gap: Gap, first_frame: int, audio: Tensor, sample_rate: int) -> Patch:
        def samples(frames: slice, origin: int) -> slice:
            per_frame = self.spec.mel.frame_shift_s * sample_rate
            return slice(round((frames.start - origin) * per_frame), round((frames.stop - origin) * per_frame))

        audio = resample(audio, self.spec.mel.sample_rate, sample_rate)
        return Patch(samples(gap.old, 0), audio, samples(gap.new, first_frame))

    def _result(self, plan: EditPlan, recording: Recording, places: list[tuple[slice, slice]]) -> EditResult:
        rate, shift_s, new_words = recording.sample_rate, self.spec.mel.frame_shift_s, [w for w, *_ in plan.words]
        edits = [
            Edit(
                " ".join(plan.old_words[gap.old_words]),
                " ".join(new_words[gap.new_words]),
                *(sample / rate for sample in (old.start, old.stop, new.start, new.stop)),
            )
            for gap, (old, new) in zip(plan.gaps, places, strict=True)
        ]
        # Sliding a patch into phase moves all that follows it by a few milliseconds.
        ends = [0, *(gap.new.stop for gap in plan.gaps)]
        drifts_s = [
            edit.end_s - edit.old_end_s - (gap.new.stop - gap.old.stop) * shift_s
            for gap, edit in zip(plan.gaps, edits, strict=True)
        ]
        words = [
            Word(text, *(round(frame * shift_s + float(np.interp(frame, ends, [0, *drifts_s])), 3) for frame in frames))
            for text, *frames in plan.words
        ]
        return EditResult(recording.samples.mean(dim=1).float(), rate, words=words, edits=edits, recording=recording)


def _cropped(whole: Infill, frames: slice) -> Infill:
    """All tokens stay, as context for the text encoder. Those outside the crop get no frames, as in training."""
    assert whole.durations is not None
    return whole._replace(
        mel=whole.mel[frames],
        known=whole.known[frames],
        durations=F.pad(whole.durations.cumsum(dim=0), (1, 0)).clamp(frames.start, frames.stop).diff(),
        pitch=None if whole.pitch is None else whole.pitch[frames],
    )
