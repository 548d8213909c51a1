"""The synthesizer's steps from tokens to audio, with tensors in place of strings and numbers, so they can be traced."""

from collections import deque
from typing import cast

import torch
from torch import Tensor, nn

from tts_core.models.f5.text import Text
from tts_core.onnx_export.phrases import Phrases
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SPEED_RANGE
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.timing import TextPrompt, after_prompt, load_aligner, whole_frames

USUAL_NOISE = 0.667
"""The noise scale that both runtimes send by default. It stands for the voice's own."""
_MIN_FRAMES = 4


class Speaker(nn.Module):
    def __init__(self, synthesizer: F5Synthesizer, spec: F5Spec, prompt: TextPrompt | None) -> None:
        super().__init__()
        assert spec.aligner
        self.aligner, tokenizer = load_aligner(spec.aligner)
        ours, aligners = spec.tokenizer.vocabulary, tokenizer.vocabulary
        self.tokens = [token for token in ours.tokens if token in aligners]
        """Those that can be spoken. A fine-tuned model may know more than its aligner."""
        self._model_ids, self._aligner_ids = (torch.tensor(each.ids(self.tokens)) for each in (ours, aligners))
        self.model, self.vocoder = synthesizer.model, synthesizer.vocode.network.generator
        self._sampling, self._shift = synthesizer.config.sampling.with_defaults(spec.sampling), synthesizer.config.pitch
        self._phrases, self._prompt = Phrases(self.tokens), prompt
        self._prompt_ids = torch.tensor(ours.ids(prompt.text.tokens)) if prompt else None

    def forward(self, tokens: Tensor, scales: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Speaks the first chunk of `tokens`. Returns whether any are left, those that are, and the audio [samples].

        `scales` are the runtimes' factors for the noise, for the length, and for the noise of durations, which we lack.
        """
        chunk, rest = self._phrases.cut(tokens)
        durations = self._durations(chunk, scales[1].clamp(1 / SPEED_RANGE[1], 1 / SPEED_RANGE[0]))
        mel = self._mel(chunk, durations, scales[0] / USUAL_NOISE)
        audio = self.vocoder(mel.mT).reshape(-1) / (self._prompt.gain if self._prompt else 1)
        # Piper scales each sentence to full level, so one of punctuation alone must be true silence.
        is_spoken = self.aligner.sounding[self._aligner_ids[chunk]].float().max()
        return _length(rest) > 1, rest, audio * (is_spoken / audio.abs().max().clamp(min=1))

    def _durations(self, tokens: Tensor, length_scale: Tensor) -> Tensor:
        natural = self.aligner.log_durations(self._aligner_ids[tokens][None], _length(tokens))[0].exp().clamp(min=1)
        total = (natural.sum() * (self._prompt.tempo if self._prompt else 1) * length_scale).round().long()
        return whole_frames(natural, total.maximum(_length(tokens)[0]).clamp(min=_MIN_FRAMES), minimum=1)

    def _mel(self, tokens: Tensor, durations: Tensor, noise_scale: Tensor) -> Tensor:
        """Returns the new speech, [1, frames, mels]."""
        ids, prompt, pitch = self._model_ids[tokens], self._prompt, None
        num_frames = cast(int, durations.sum())  # torch takes a tensor as a size, and only a tensor is traced
        if self.model.intonation:
            text = Text(ids[None], _length(ids), durations[None], self._phrases.features(tokens)[None])
            pitch = self.model.intonation.predict(text, num_frames, prompt.pitch if prompt else None, self._shift)[None]
        known, first = torch.zeros(num_frames, self.model.arch.num_mels), 0
        if prompt:
            assert prompt.durations is not None and self._prompt_ids is not None
            known, first = torch.cat([prompt.mel, known]), len(prompt.mel)
            ids, durations = after_prompt(self._prompt_ids, prompt.durations, ids, durations)
            if pitch is not None and prompt.pitch is not None:
                pitch = torch.cat([prompt.pitch[None], pitch], dim=1)
        states = self.model.trajectory(
            torch.randn_like(known[None]) * noise_scale, known[None], torch.tensor([first]), _length(known),
            Text(ids[None], _length(ids), durations[None]), self._sampling, pitch,
        )  # fmt: skip
        return deque(states, maxlen=1).pop()[:, first:]


def _length(x: Tensor) -> Tensor:
    """Returns the length of `x` as a tensor [1]. A trace would keep `len(x)` as a constant."""
    return torch.ones(1, dtype=torch.long) * x.shape[0]
