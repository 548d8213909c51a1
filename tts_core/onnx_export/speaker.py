"""The synthesizer's steps from tokens to audio, with tensors in place of strings and numbers, so they can be traced."""

from collections import deque
from typing import cast

import torch
from torch import Tensor, nn

from tts_core.models.f5.ode import MAX_VARIATION
from tts_core.models.f5.prosody import Prosody
from tts_core.models.f5.text import Text
from tts_core.onnx_export.phrases import Phrases
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SPEED_RANGE
from tts_core.synthesizers.f5.questions import Questions
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.takes import take_of
from tts_core.synthesizers.f5.timing import TextPrompt, after_prompt, load_aligner, whole_frames

USUAL_NOISE, USUAL_NOISE_W = 0.667, 0.8
"""The scales that both runtimes send by default. They stand for the voice's own noise, and for its own variation."""
_MIN_FRAMES = 4


class Speaker(nn.Module):
    def __init__(self, synthesizer: F5Synthesizer, spec: F5Spec, prompt: TextPrompt | None) -> None:
        super().__init__()
        assert spec.aligner
        self.aligner, tokenizer = load_aligner(spec.aligner)
        ours, aligners = spec.tokenizer.vocabulary, tokenizer.vocabulary
        self.tokens = [token for token in ours.tokens if token in aligners.heard & ours.heard]
        """Those that can be spoken. A fine-tuned model may know more than its aligner."""
        self._model_ids, self._aligner_ids = (torch.tensor(each.ids(self.tokens)) for each in (ours, aligners))
        self.model, self.vocoder = synthesizer.model, synthesizer.vocode.network.generator
        self._sampling, self._shift = synthesizer.config.sampling.with_defaults(spec.sampling), synthesizer.config.pitch
        self._take = take_of(spec.speakers, synthesizer.config)
        self._phrases, self._questions = Phrases(self.tokens), Questions(self.tokens, spec.tokenizer)
        self._prompt = prompt
        self._prompt_ids = torch.tensor(ours.ids(prompt.text.tokens)) if prompt else None

    def forward(self, tokens: Tensor, scales: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Speaks the first chunk of `tokens`. Returns whether any are left, those that are, and the audio [samples].

        `scales` are the runtimes' factors for the noise, for the length, and for the variation of timing and pitch.
        """
        chunk, rest = self._phrases.cut(tokens)
        ids, speaker = self._model_ids[chunk][None], torch.tensor([self._take.speaker])
        text = Text(
            ids, _length(chunk), None, self._phrases.features(chunk)[None], speaker, self._questions(chunk)[None]
        )
        # A noise scale of 0 asks for the same audio each time.
        variation = (self._take.variation * scales[2] / USUAL_NOISE_W).clamp(0, MAX_VARIATION) * (scales[0] > 0)
        timing_noise, pitch_noise = (torch.randn_like(chunk.float()) * variation for _ in range(2))
        length_scale = scales[1].clamp(1 / SPEED_RANGE[1], 1 / SPEED_RANGE[0])
        durations = self._durations(chunk, text, timing_noise, length_scale)
        mel = self._mel(text, durations, pitch_noise, scales[0] / USUAL_NOISE)
        audio = self.vocoder(mel.mT).reshape(-1) / (self._prompt.gain if self._prompt else 1)
        # Piper scales each sentence to full level, so one of punctuation alone must be true silence.
        is_spoken = self.aligner.sounding[self._aligner_ids[chunk]].float().max()
        return _length(rest) > 1, rest, audio * (is_spoken / audio.abs().max().clamp(min=1))

    def _durations(self, tokens: Tensor, text: Text, noise: Tensor, length_scale: Tensor) -> Tensor:
        if isinstance(self.model.intonation, Prosody):
            natural = self.model.intonation.durations(text, noise)[0]
        else:
            natural = self.aligner.log_durations(self._aligner_ids[tokens][None], text.lengths)[0].exp().clamp(min=1)
        total = (natural.sum() * (self._prompt.tempo if self._prompt else 1) * length_scale).round().long()
        return whole_frames(natural, total.maximum(_length(tokens)[0]).clamp(min=_MIN_FRAMES), minimum=1)

    def _mel(self, text: Text, durations: Tensor, pitch_noise: Tensor, noise_scale: Tensor) -> Tensor:
        """Returns the new speech, [1, frames, mels]."""
        ids, prompt, pitch = text.ids[0], self._prompt, None
        num_frames = cast(int, durations.sum())  # torch takes a tensor as a size, and only a tensor is traced
        if self.model.intonation:
            timed, heard = text._replace(durations=durations[None]), prompt.pitch if prompt else None
            pitch = self.model.intonation.predict(timed, num_frames, heard, self._shift, pitch_noise)[None]
        known, first = torch.zeros(num_frames, self.model.arch.num_mels), 0
        if prompt:
            assert prompt.durations is not None and self._prompt_ids is not None
            known, first = torch.cat([prompt.mel, known]), len(prompt.mel)
            ids, durations = after_prompt(self._prompt_ids, prompt.durations, ids, durations)
            if pitch is not None and prompt.pitch is not None:
                pitch = torch.cat([prompt.pitch[None], pitch], dim=1)
        states = self.model.trajectory(
            torch.randn_like(known[None]) * noise_scale, known[None], torch.tensor([first]), _length(known),
            Text(ids[None], _length(ids), durations[None], speaker=text.speaker), self._sampling, pitch,
        )  # fmt: skip
        return deque(states, maxlen=1).pop()[:, first:]


def _length(x: Tensor) -> Tensor:
    """Returns the length of `x` as a tensor [1]. A trace would keep `len(x)` as a constant."""
    return torch.ones(1, dtype=torch.long) * x.shape[0]
