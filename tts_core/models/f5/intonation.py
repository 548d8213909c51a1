"""Predicting the pitch of new speech from its text and timing."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.text import Text, spread_over_frames
from tts_core.models.layers import ConvNeXtBlock, length_mask
from tts_core.text.phrasing import NUM_PHRASING_FEATURES

_DIM = 64
_SEMITONES_PER_UNIT = 3.0  # of the network's output
_MAX_DEVIATION = 10.0  # semitones from the median; beyond that lie creaks and the tracker's octave errors
_MIN_VOICED_FRAMES = 10
_PROMPT_HALF_WEIGHT_FRAMES = 200  # a prompt with this many voiced frames has as much say in the spread as the corpus
_STRETCH_RANGE = (0.7, 1.8)
_SMOOTHING_FRAMES = 5
_JOIN_FRAMES, _JOIN_REACH_FRAMES = 5, 25  # a gap is joined to this many voiced frames, found within this reach
_MAX_BEND = 6.0  # semitones


class PitchRange(NamedTuple):
    """Both are in semitones."""

    level: float
    """The mean, above 1 Hz."""
    spread: float
    """The standard deviation within an utterance."""


def semitones(pitch: Tensor) -> Tensor:
    return 12 * pitch.clamp(min=1).log2()


def pitch_range(pitch: Tensor) -> PitchRange | None:
    """The range of one utterance's `pitch` [frames] in Hz, or None if too little of it is voiced."""
    values = semitones(pitch[pitch > 0])
    if len(values) < _MIN_VOICED_FRAMES:
        return None
    values = values.clamp(values.median() - _MAX_DEVIATION, values.median() + _MAX_DEVIATION)
    return PitchRange(float(values.mean()), float(values.std()))


def join_pitch(recorded: Tensor, predicted: Tensor, known: Tensor) -> Tensor:
    """Returns `recorded` [frames] where it is `known`, and in the gaps `predicted`, bent to meet it at both ends."""
    errors = (semitones(recorded) - semitones(predicted)).clamp(-_MAX_BEND, _MAX_BEND)
    comparable = known & (recorded > 0) & (predicted > 0)

    def bend(frames: slice, nearest: slice) -> Tensor:
        found = errors[frames][comparable[frames]][nearest]
        return found.median() if len(found) else torch.zeros(())  # the median ignores the tracker's slips

    pitch = recorded.clone()
    for start, end in F.pad(known, (1, 1), value=True).diff().nonzero().reshape(-1, 2).tolist():
        before = bend(slice(max(0, start - _JOIN_REACH_FRAMES), start), slice(-_JOIN_FRAMES, None))
        after = bend(slice(end, end + _JOIN_REACH_FRAMES), slice(_JOIN_FRAMES))
        pitch[start:end] = predicted[start:end] * 2 ** (torch.linspace(before, after, end - start) / 12)
    return pitch


class Intonation(nn.Module):
    """It predicts the pitch relative to the utterance's own level, so that all speakers teach it the same thing."""

    corpus_range: Tensor

    def __init__(self, arch: F5Architecture) -> None:
        super().__init__()
        self.embed = nn.Embedding(arch.vocab_size + 1, _DIM)
        self.phrasing = nn.Sequential(nn.Linear(NUM_PHRASING_FEATURES, _DIM), nn.GELU(), nn.Linear(_DIM, _DIM))
        self.token_blocks = nn.ModuleList(ConvNeXtBlock(_DIM, dropout=0.2) for _ in range(3))
        self.timing = nn.Linear(3, _DIM)
        self.frame_block = ConvNeXtBlock(_DIM, kernel_size=15)
        self.head = nn.Sequential(nn.LayerNorm(_DIM), nn.Linear(_DIM, 2))
        self.register_buffer("corpus_range", torch.tensor([88.0, 3.0]))

    def measure_corpus(self, pitches: Sequence[Tensor]) -> None:
        """Note the range to speak in without a prompt. Medians fall on a real speaker, where means would not."""
        if measured := [(found, int((pitch > 0).sum())) for pitch in pitches if (found := pitch_range(pitch))]:
            ranges, num_frames = map(torch.tensor, zip(*measured, strict=True))
            self.corpus_range = ranges.repeat_interleave(num_frames, dim=0).median(dim=0).values

    def forward(self, text: Text, frame_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Each frame's semitones above the utterance's level, and the logit of its being voiced."""
        x = self.embed(text.rows()) + self.phrasing(text.phrasing)
        token_mask = length_mask(text.lengths, text.ids.shape[1])
        for block in self.token_blocks:
            x = block(x, token_mask)
        x = spread_over_frames(x, text, frame_mask.shape[1], self.timing)
        contour, voicing = self.head(self.frame_block(x, frame_mask)).float().unbind(dim=-1)
        return contour * _SEMITONES_PER_UNIT, voicing

    def losses(self, text: Text, frame_mask: Tensor, pitch: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """The contour's error in semitones, summed over the voiced frames, and the voicing's, summed over all."""
        contour, voicing = self(text, frame_mask)
        voiced = pitch > 0
        contour_error = F.smooth_l1_loss(contour, semitones(pitch) - level[:, None], reduction="none")
        voicing_error = F.binary_cross_entropy_with_logits(voicing, voiced.float(), reduction="none")
        return (contour_error * voiced).sum(), (voicing_error * frame_mask).sum()

    def predict(self, text: Text, num_frames: int, prompt_pitch: Tensor | None, shift: float) -> Tensor:
        """The pitch [frames] in Hz for a batch of one text, in the prompt's range, and raised by `shift` semitones.

        A regression hedges between all the ways to say a sentence, and so is flatter than any of them. The contour is
        therefore stretched to the speaker's spread.
        """
        outputs = torch.stack(self(text, text.ids.new_ones(1, num_frames, dtype=torch.bool)), dim=1).cpu()
        smoothed = F.avg_pool1d(outputs, _SMOOTHING_FRAMES, 1, _SMOOTHING_FRAMES // 2, count_include_pad=False)
        contour, voiced = smoothed[0, 0], (smoothed[0, 1] > 0).float()
        (level, spread), count = self._range(prompt_pitch), voiced.sum()
        # No branch depends on the values, so that this can be exported as a graph.
        centred = contour - (contour * voiced).sum() / count.clamp(min=1)
        deviation = ((centred * voiced).square().sum() / (count - 1).clamp(min=1)).sqrt()
        stretch = (spread / deviation.clamp(min=1e-3)).clamp(*_STRETCH_RANGE)
        contour = torch.where(count >= _MIN_VOICED_FRAMES, centred * stretch, contour)
        return 2 ** ((level + shift + contour) / 12) * voiced

    def _range(self, prompt_pitch: Tensor | None) -> PitchRange:
        corpus = PitchRange(*self.corpus_range.tolist())
        if prompt_pitch is None or not (prompt := pitch_range(prompt_pitch)):
            return corpus
        num_voiced = int((prompt_pitch > 0).sum())
        weight = num_voiced / (num_voiced + _PROMPT_HALF_WEIGHT_FRAMES)
        return PitchRange(prompt.level, weight * prompt.spread + (1 - weight) * corpus.spread)
