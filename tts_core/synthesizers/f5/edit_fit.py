"""Telling whether a transcript fits its recording around an edit.

The aligner must give every frame to some token. So a word that the transcript lacks stretches its neighbours, or fills
a pause, and a word that was not said is squeezed. That shows more clearly than in the frames' likelihood.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_SPEECH_RANGE = 2.3  # nats, or 20 dB, under the loud frames
_ABOVE_NOISE = 0.7  # nats, or 6 dB
_MAX_STRETCH, _SPARE_FRAMES = 1.5, 2
_MAX_SLOWNESS = 2.0
_MAX_SURPLUS_FRAMES = 6
_MIN_SHARE, _MIN_LACKING_FRAMES = 0.6, 12


class Fit:
    """Compares the `recorded` frames of each token with the `predicted` ones. `words` are spans of tokens."""

    def __init__(self, mel: Tensor, words: Sequence[slice], recorded: Tensor, predicted: Tensor) -> None:
        level = (2 * mel).logsumexp(dim=1) / 2
        noise, loud = level.quantile(level.new_tensor([0.03, 0.9]))
        is_speech = level > max(loud - _SPEECH_RANGE, noise + _ABOVE_NOISE)
        spoken = torch.zeros(len(recorded)).index_add(0, torch.repeat_interleave(recorded), is_speech.float())
        # A median, since the faulty word must not set the tempo.
        tempo = torch.stack([recorded[word].sum() / predicted[word].sum() for word in words]).median()
        expected = torch.zeros(len(recorded))
        for word in words:
            expected[word] = predicted[word] * tempo.clamp(1 / _MAX_SLOWNESS, _MAX_SLOWNESS)
        self._surplus = (spoken - _MAX_STRETCH * expected - _SPARE_FRAMES).clamp(min=0)
        self._words, self._recorded, self._expected = words, recorded, expected

    def has_other_speech(self, changed: slice) -> bool:
        """Returns whether speech is unexplained in the `changed` words, up to the nearest sound of each neighbour."""
        start = self._words[changed.start - 1].stop - 1 if changed.start else 0
        stop = self._words[changed.stop].start + 1 if changed.stop < len(self._words) else None
        return float(self._surplus[start:stop].sum()) > _MAX_SURPLUS_FRAMES

    def unspoken_word(self, changed: slice) -> int | None:
        """Returns a word among the `changed` ones and their neighbours that has far too few frames."""
        for index in range(max(0, changed.start - 1), min(changed.stop + 1, len(self._words))):
            found, expected = (float(frames[self._words[index]].sum()) for frames in (self._recorded, self._expected))
            if found < min(_MIN_SHARE * expected, expected - _MIN_LACKING_FRAMES):
                return index
        return None
