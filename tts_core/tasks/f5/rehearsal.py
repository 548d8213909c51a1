"""Keeping the speakers that a corpus lacks, by training on what the pretrained model says in their voices."""

from collections import deque
from collections.abc import Sequence
from copy import deepcopy

import torch

from tts_core.data.speech_batch import SpeechBatch
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.prosody import Prosody
from tts_core.models.layers import length_mask
from tts_core.tasks.f5.batch import text_of

_ONE_STEP = SamplingConfig(num_steps=1, cfg_strength=0.0, contrast=1.0)


class Rehearsal:
    def __init__(self, pretrained: F5, speaker_rows: Sequence[int], device: torch.device) -> None:
        self._model = deepcopy(pretrained).to(device).eval().requires_grad_(False)
        self._rows = torch.tensor(speaker_rows, device=device)

    def __call__(self, batch: SpeechBatch) -> SpeechBatch:
        """Returns the batch's texts in the kept voices, with their own timing and pitch."""
        prosody, device = self._model.intonation, self._rows.device
        assert isinstance(prosody, Prosody) and batch.durations is not None
        speaker = self._rows[torch.randint(len(self._rows), (len(batch.ids),), device=device)]
        text = text_of(batch)._replace(speaker=speaker)
        durations = prosody.durations(text).round().long() * (batch.durations > 0)  # the rest lie outside the crop
        text, num_frames = text._replace(durations=durations), durations.sum(dim=1)
        frame_mask = length_mask(num_frames, int(num_frames.max()))
        contour, voicing = prosody.contours(text, frame_mask).unbind(dim=-1)
        level = prosody.corpus_range[speaker, 0]
        pitch = 2 ** ((level[:, None] + contour) / 12) * (voicing > 0) * frame_mask
        nothing = torch.zeros(*frame_mask.shape, self._model.arch.num_mels, device=device)
        states = self._model.trajectory(nothing, nothing, 0 * num_frames, num_frames, text, _ONE_STEP, pitch)
        mel = deque(states, maxlen=1).pop()
        return batch._replace(
            mel=mel, num_frames=num_frames, durations=durations, pitch=pitch, pitch_level=level, speaker=speaker
        )
