"""Editing the words of a recording: an aligned F5 fills the gaps that the changes leave."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.audio.resampling import resample
from tts_core.audio.splice import Patch, Recording, is_lossless, splice
from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.infer.loop import run_seeded
from tts_core.infer.request import Request, Result, Word
from tts_core.models.f5.intonation import join_pitch
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.edit_plan import EditPlan, EditPlanner, Gap
from tts_core.synthesizers.f5.planner import TextPlanner
from tts_core.synthesizers.f5.prompts import normalized_prompt
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer, Infill
from tts_core.synthesizers.f5.takes import take_of, with_speaker
from tts_core.synthesizers.f5.timing import AlignedTiming, Prompt, as_text, on_device_of
from tts_core.synthesizers.model import Model
from tts_core.synthesizers.recordings import load_recording

CONTEXT_S = 1.5
"""The model hears this much of the recording on each side of a gap."""
_PROBE_S = 0.75
_COLOUR_BINS = 15  # wide enough to average over the harmonics
_PRIOR_FRAMES = 3
_MAX_CORRECTION = 2.0  # nats, or 17 dB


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

    def save(self, path: str | Path, *, sample_rate: int | None = None, mu_law: bool = False) -> None:
        """Saves WAV or FLAC with the original's channels and sample type. Any conversion gives mono, as of speech."""
        if is_lossless(Path(path)) and sample_rate in (None, self.sample_rate) and not mu_law:
            self.recording.write(Path(path))
        else:
            super().save(path, sample_rate=sample_rate, mu_law=mu_law)


@dataclass(frozen=True)
class F5Editor:
    """A synthesizer for requests whose prompt is the recording to edit, and whose text is what that should say."""

    synthesizer: F5Synthesizer
    spec: F5Spec
    planner: EditPlanner

    @classmethod
    def of(cls, synthesizer: Model, config: SpeakConfig, check_fit: bool = True) -> "F5Editor":
        cure = "use an F5 model of text that was trained with --conditioning aligned"
        if not isinstance(synthesizer, F5Synthesizer) or not isinstance(synthesizer.planner, TextPlanner):
            raise UserError(f"this model cannot edit, since it does not fill gaps in speech from text: {cure}")
        spec, timing = synthesizer.spec, synthesizer.planner.timing
        if not isinstance(spec, F5Spec) or not isinstance(timing, AlignedTiming):
            raise UserError(f"a padded F5 cannot edit, since it has no aligner to find the words with: {cure}")
        reader = synthesizer.reader(config, Request("", ""))
        return cls(replace(synthesizer, config=config), spec, EditPlanner(spec, timing, reader, check_fit))

    def edit(self, audio: Path, text: str, new_text: str, seed: int) -> EditResult:
        [result] = run_seeded(self, [Request("edit", new_text, audio, text)], [derive_seed(seed, "edit")])
        assert isinstance(result, EditResult)
        return result

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        return [self._edited(*pair) for pair in zip(requests, generators, strict=True)]

    def _edited(self, request: Request, generator: Generator) -> EditResult:
        path, synthesizer = request.prompt_audio, self.synthesizer
        assert isinstance(path, Path) and request.prompt_text is not None
        heard = normalized_prompt(load_recording(path, self.spec.mel.sample_rate), self.spec, str(path))
        plan = self.planner(heard, str(path), request.prompt_text, request.text, synthesizer.config.speed)
        known = plan.spread(torch.ones(len(heard.mel), dtype=torch.bool))
        ids = torch.tensor(self.spec.tokenizer.vocabulary.ids(plan.tokens))
        _, config = with_speaker(self.spec.speakers, request, synthesizer.config)
        speaker = take_of(self.spec.speakers, config).speaker
        pitch = self._pitch(heard, plan, speaker, known)
        whole = Infill(plan.spread(heard.mel), known, ids, plan.durations, pitch, generator, speaker)

        original, patches = Recording.read(path), []
        for gap in plan.gaps:
            audio = synthesizer.vocode(self._filled(whole, gap.new)) / heard.gain
            patches.append(self._patch(gap, self._around(gap.new, CONTEXT_S).start, audio, original.sample_rate))
        return self._result(plan, *splice(original, patches))

    def _filled(self, whole: Infill, gap: slice) -> Tensor:
        """Returns the mel of a gap with its context, at the recording's loudness and colour.

        A small model speaks at its corpus's level and through its corpus's microphone, whatever the context. So it also
        speaks the gap's neighbours as a probe, and what it gets wrong about them is corrected in the gap.
        """
        window, hidden = self._around(gap, CONTEXT_S), whole.known.clone()
        hidden[self._around(gap, _PROBE_S)] = False
        given, probe = _cropped(whole, window), _cropped(whole._replace(known=hidden), window)
        mel, probed = (each.cpu() for each in deque(self.synthesizer.infill([given, probe]), maxlen=1).pop())
        neighbours = given.known & ~probe.known
        correction = _correction(given.mel[neighbours], probed[neighbours], mel[~given.known])
        return mel + correction * ~given.known[:, None]

    def _around(self, frames: slice, margin_s: float) -> slice:
        margin = round(margin_s / self.spec.mel.frame_shift_s)
        return slice(max(0, frames.start - margin), frames.stop + margin)

    def _pitch(self, heard: Prompt, plan: EditPlan, speaker: int, known: Tensor) -> Tensor | None:
        """Returns the recording's pitch, and in the gaps a predicted one that meets it on both sides."""
        if not (intonation := self.synthesizer.model.intonation):
            return None
        recorded = pitch_of_mel_frames(heard.audio, self.spec.mel, len(heard.mel))
        text = on_device_of(intonation, as_text(self.spec, plan.tokens, speaker, plan.durations))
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


def _correction(real: Tensor, generated: Tensor, new: Tensor) -> Tensor:
    """Returns the smooth offset [mels] that gives the log-mel `generated` the power of `real`, in every band.

    Both count a few frames of the `new` speech too, so that neighbours which are silent ask for no correction.
    """
    prior = _PRIOR_FRAMES * (2 * new).exp().mean(dim=0)
    power = torch.stack([(2 * mel).exp().sum(dim=0) + prior for mel in (real, generated)])
    wanted, found = F.avg_pool1d(power, _COLOUR_BINS, 1, _COLOUR_BINS // 2)
    return ((wanted / found).log() / 2).clamp(-_MAX_CORRECTION, _MAX_CORRECTION)


def _cropped(whole: Infill, frames: slice) -> Infill:
    """All tokens stay, as context for the text encoder. Those outside the crop get no frames, as in training."""
    assert whole.durations is not None
    return whole._replace(
        mel=whole.mel[frames],
        known=whole.known[frames],
        durations=F.pad(whole.durations.cumsum(dim=0), (1, 0)).clamp(frames.start, frames.stop).diff(),
        pitch=None if whole.pitch is None else whole.pitch[frames],
    )
