"""Speaking a test list as F5-TTS's evaluation does, so that the scores can be set beside its paper's.

Everyday speaking trims and levels the prompt, normalises the text and splits it. All of that changes the scores.
"""

import re
from dataclasses import dataclass, replace

import torch
from torch import Generator

from tts_core.audio.mel import log_mel
from tts_core.base.errors import UserError
from tts_core.infer.request import Request
from tts_core.speaking.pipeline import Pipeline
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.planner import Planner, UtterancePlan
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.timing import ChunkPlan, Prompt
from tts_core.synthesizers.recordings import describe_recording, load_recording

MIN_PROMPT_RMS = 0.1
MAX_PASS_S = 90.0  # of the prompt and the new speech together. F5-TTS's script stops at 40
_LIBRISPEECH_ID = re.compile(r"\d+-\d+-\d+")


def by_paper_rules(pipeline: Pipeline) -> Pipeline:
    """Returns a pipeline whose model has no reader, and so gets each text whole, as it is written."""
    model = pipeline.model
    if not (isinstance(model, F5Synthesizer) and isinstance(model.spec, F5Spec)) or model.spec.aligner:
        raise UserError(
            "--paper-rules is for an F5 model of text with padded conditioning, and this model sets its own timing: "
            "leave the flag out. tts-core score-benchmark scores the speech of any model"
        )
    model = replace(model, planner=PaperPlanner(model.spec))
    return replace(pipeline, model=model, digest=f"{pipeline.digest} by the paper's rules")


@dataclass(frozen=True)
class PaperPlanner(Planner):
    """Plans one pass over the whole prompt, whose frames per byte of text give the length of the new speech."""

    spec: F5Spec

    def __call__(self, request: Request, config: SpeakConfig, generator: Generator | None = None) -> UtterancePlan:
        prompt, transcript = self._prompt(request)
        transcript += " " if transcript[-1].isascii() else ""
        # F5-TTS's reader of LibriSpeech-PC adds a second space, which counts towards the length.
        text = f" {request.text}" if _LIBRISPEECH_ID.fullmatch(request.id) else request.text
        ids, num_known, frame_shift_s = self._ids(transcript + text), len(prompt.mel), self.spec.mel.frame_shift_s
        natural = num_known / len(transcript.encode()) * len(text.encode()) / config.speed
        wanted = natural if request.duration_s is None else request.duration_s / frame_shift_s
        total = max(num_known + max(int(wanted), 1), len(ids) + 1)
        if total * frame_shift_s > MAX_PASS_S:
            raise UserError(
                f"the prompt and the speech would last {total * frame_shift_s:.0f} s, and --paper-rules speaks at most "
                f"{MAX_PASS_S:g} s: shorten the text"
            )
        return UtterancePlan(prompt, [ChunkPlan(ids, total - num_known)], overlap_frames=0)

    def check_prompt(self, request: Request) -> tuple[int, ...]:
        self._prompt(request)
        return ()

    def _prompt(self, request: Request) -> tuple[Prompt, str]:
        """Returns the prompt and its transcript. A quiet prompt is made louder, and a loud one is left as it is."""
        if request.prompt_audio is None or not request.prompt_text:
            raise UserError("--paper-rules needs a prompt and its transcript for each request")
        audio = load_recording(request.prompt_audio, self.spec.mel.sample_rate)
        if not (rms := float(audio.square().mean().sqrt())):
            raise UserError(f"{describe_recording(request.prompt_audio)} is silent: use another recording")
        gain = max(MIN_PROMPT_RMS / rms, 1.0)
        return Prompt(audio, gain, log_mel(audio * gain, self.spec.mel)), request.prompt_text

    def _ids(self, text: str) -> torch.Tensor:
        """A token that the vocabulary lacks gets id 0, which is the space."""
        tokenizer = replace(self.spec.tokenizer, uses_nearest=False)
        tokens = tokenizer.split(text.lower() if tokenizer.config.lowercase else text).tokens
        known = tokenizer.vocabulary
        return torch.tensor(known.ids(token if token in known else known.tokens[0] for token in tokens))
