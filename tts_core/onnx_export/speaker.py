"""The synthesizer's steps from tokens to audio, with tensors in place of strings and numbers, so they can be traced."""

from collections import deque
from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from tts_core.audio.loudness import levelled
from tts_core.models.f5.ode import MAX_VARIATION
from tts_core.models.f5.prosody import Prosody
from tts_core.models.f5.text import Text
from tts_core.onnx_export.phrases import Phrases
from tts_core.onnx_export.voices import Voice, VoiceTable
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SPEED_RANGE
from tts_core.synthesizers.f5.questions import Questions
from tts_core.synthesizers.f5.synthesizer import F5Synthesizer
from tts_core.synthesizers.f5.timing import after_prompt, load_aligner, whole_frames

USUAL_NOISE, USUAL_NOISE_W = 0.667, 0.8
"""The usual scales of both runtimes. They stand for the voice's own noise, and for a variation of 1."""
_MIN_FRAMES = 4


class Speaker(nn.Module):
    def __init__(self, synthesizer: F5Synthesizer, spec: F5Spec, voices: Sequence[Voice], matches_levels: bool) -> None:
        super().__init__()
        assert spec.aligner
        self.aligner, tokenizer = load_aligner(spec.aligner)
        ours, aligners = spec.tokenizer.vocabulary, tokenizer.vocabulary
        self.tokens = [token for token in ours.tokens if token in aligners.heard & ours.heard]
        """Those that can be spoken. A fine-tuned model may know more than its aligner."""
        self._model_ids, self._aligner_ids = (torch.tensor(each.ids(self.tokens)) for each in (ours, aligners))
        self.model, self.vocoder = synthesizer.model, synthesizer.vocode.network.generator
        self._sampling, self._shift = synthesizer.config.sampling.with_defaults(spec.sampling), synthesizer.config.pitch
        self._phrases, self._questions = Phrases(self.tokens), Questions(self.tokens, spec.tokenizer)
        self._voices, self._matches_levels = VoiceTable(voices, spec, self.model.intonation), matches_levels
        self.num_voices = len(voices)

    def forward(self, tokens: Tensor, scales: Tensor, sid: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """Speaks the first chunk of `tokens`. Returns whether any are left, those that are, and the audio [samples].

        `scales` are the runtimes' factors for the noise, for the length, and for the variation of timing and pitch.
        `sid` [1] chooses among several voices.
        """
        sid = torch.tensor([0]) if sid is None else sid
        chunk, rest = self._phrases.cut(tokens)
        ids, speaker = self._model_ids[chunk][None], self._voices.rows[sid]
        text = Text(
            ids, _length(chunk), None, self._phrases.features(chunk)[None], speaker, self._questions(chunk)[None]
        )
        # A noise scale of 0 asks for the same audio each time.
        variation = (scales[2] / USUAL_NOISE_W).clamp(0, MAX_VARIATION) * (scales[0] > 0)
        timing_noise, pitch_noise = (torch.randn_like(chunk.float()) * variation for _ in range(2))
        length_scale = scales[1].clamp(1 / SPEED_RANGE[1], 1 / SPEED_RANGE[0])
        durations = self._durations(chunk, text, timing_noise, length_scale * self._voices.tempos[sid][0])
        mel = self._mel(text, durations, pitch_noise, scales[0] / USUAL_NOISE, sid)
        audio = self.vocoder(mel.mT).reshape(-1) / self._voices.gains[sid]
        audio = levelled(audio) if self._matches_levels else audio
        # Piper scales each sentence to full level, so one of punctuation alone must be true silence.
        is_spoken = self.aligner.sounding[self._aligner_ids[chunk]].float().max()
        return _length(rest) > 1, rest, audio * (is_spoken / audio.abs().max().clamp(min=1))

    def _durations(self, tokens: Tensor, text: Text, noise: Tensor, length_scale: Tensor) -> Tensor:
        if isinstance(self.model.intonation, Prosody):
            natural = self.model.intonation.durations(text, noise)[0]
        else:
            natural = self.aligner.log_durations(self._aligner_ids[tokens][None], text.lengths)[0].exp().clamp(min=1)
        total = (natural.sum() * length_scale).round().long()
        return whole_frames(natural, total.maximum(_length(tokens)[0]).clamp(min=_MIN_FRAMES), minimum=1)

    def _mel(self, text: Text, durations: Tensor, pitch_noise: Tensor, noise_scale: Tensor, sid: Tensor) -> Tensor:
        """Returns the new speech, [1, frames, mels]."""
        ids, voices, pitch = text.ids[0], self._voices, None
        num_frames = cast(int, durations.sum())  # torch takes a tensor as a size, and only a tensor is traced
        if self.model.intonation:
            level, spread = voices.pitch_levels[sid] + self._shift, voices.pitch_spreads[sid]
            timed = text._replace(durations=durations[None])
            pitch = self.model.intonation.predict_around(level, spread, timed, num_frames, pitch_noise)[None]
        known, first = torch.zeros(num_frames, self.model.arch.num_mels), torch.tensor([0])
        if voices.has_prompts:
            prompt = voices.mels[sid]
            known, first = torch.cat([prompt, known]), _length(prompt)
            ids, durations = after_prompt(voices.ids[sid], voices.durations[sid], ids, durations)
            if pitch is not None:
                pitch = torch.cat([voices.pitches[sid][None], pitch], dim=1)
        states = self.model.trajectory(
            torch.randn_like(known[None]) * noise_scale, known[None], first, _length(known),
            Text(ids[None], _length(ids), durations[None], speaker=text.speaker), self._sampling, pitch,
        )  # fmt: skip
        return deque(states, maxlen=1).pop()[:, first[0] :]


def _length(x: Tensor) -> Tensor:
    """Returns the length of `x` as a tensor [1]. A trace would keep `len(x)` as a constant."""
    return torch.ones(1, dtype=torch.long) * x.shape[0]
