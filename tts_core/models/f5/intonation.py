"""Predicting the pitch of new speech from its text and timing."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.text import Text, spread_over_frames
from tts_core.models.layers import ConvNeXtBlock, length_mask, token_of_frame
from tts_core.text.phrasing import NUM_PHRASING_FEATURES

_SEMITONES_PER_UNIT = 3.0  # of the network's output
_MAX_DEVIATION = 10.0  # semitones from the median; beyond that lie creaks and the tracker's octave errors
_MIN_VOICED_FRAMES = 10
_PROMPT_HALF_WEIGHT_FRAMES = 200  # a prompt with this many voiced frames has as much say in the spread as the corpus
_STRETCH_RANGE = (0.7, 1.8)
_SMOOTHING_FRAMES = 5
_JOIN_FRAMES, _JOIN_REACH_FRAMES = 5, 25  # a gap is joined to this many voiced frames, found within this reach
_MAX_BEND = 6.0  # semitones
_QUESTION_TOP = 1.7  # where a question ends, in spreads above the level
_RISE_FRAMES = 32  # voiced ones: about two syllables
_EMPHASIS_SEMITONES, _EMPHASIS_GLIDE_FRAMES = 3.0, 11

Errors = dict[str, tuple[Tensor, Tensor]]
"""Losses by name: each frame's or token's, and a mask of those that count."""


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


def typical_range(pitches: Sequence[Tensor]) -> Tensor | None:
    """The `PitchRange` of many utterances. Medians fall on a real speaker, where means would not."""
    if not (measured := [(found, int((pitch > 0).sum())) for pitch in pitches if (found := pitch_range(pitch))]):
        return None
    ranges, num_frames = map(torch.tensor, zip(*measured, strict=True))
    return ranges.repeat_interleave(num_frames, dim=0).median(dim=0).values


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
    """The `PitchRange` to speak in without a prompt."""

    def __init__(self, arch: F5Architecture, dim: int = 64, depth: int = 3, kernel_size: int = 7) -> None:
        super().__init__()
        self.embed = nn.Embedding(arch.vocab_size + 1, dim)
        self.phrasing = nn.Sequential(nn.Linear(NUM_PHRASING_FEATURES, dim), nn.GELU(), nn.Linear(dim, dim))
        self.token_blocks = nn.ModuleList(ConvNeXtBlock(dim, kernel_size, dropout=0.2) for _ in range(depth))
        self.timing = nn.Linear(3, dim)
        self.frame_block = ConvNeXtBlock(dim, kernel_size=15)
        self.head = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2))
        self.register_buffer("corpus_range", torch.tensor([88.0, 3.0]))

    def losses(self, text: Text, frame_mask: Tensor, pitch: Tensor, level: Tensor) -> Errors:
        encoded, contour = self._encode(text), (semitones(pitch) - level[:, None]).where(pitch > 0, torch.nan)
        return self._errors(text, encoded, self._decode(text, encoded, frame_mask), frame_mask, contour)

    def predict(
        self, text: Text, num_frames: int, prompt_pitch: Tensor | None, shift: float, noise: Tensor | None = None
    ) -> Tensor:
        """The pitch [frames] in Hz for a batch of one text, in the prompt's range, and raised by `shift` semitones."""
        level, spread = self.range_for(text, prompt_pitch)
        return self.predict_around(level + shift, spread, text, num_frames, noise)

    def predict_around(
        self,
        level: float | Tensor,
        spread: float | Tensor,
        text: Text,
        num_frames: int,
        noise: Tensor | None = None,
        width: float = 1.0,
    ) -> Tensor:
        """The pitch [frames] in Hz for a batch of one text, in a given `PitchRange`.

        A regression hedges between all the ways to say a sentence, and so is flatter than any of them. The contour is
        therefore stretched to the speaker's spread. `noise` [tokens] varies it, in a model that samples. Last, all its
        movement is scaled by `width`.
        """
        outputs = self.contours(text, text.ids.new_ones(1, num_frames, dtype=torch.bool)).cpu().mT
        smoothed = F.avg_pool1d(outputs, _SMOOTHING_FRAMES, 1, _SMOOTHING_FRAMES // 2, count_include_pad=False)
        contour, voiced = smoothed[0, 0], (smoothed[0, 1] > 0).float()
        count = voiced.sum()
        # No branch depends on the values, so that this can be exported as a graph.
        centred = contour - (contour * voiced).sum() / count.clamp(min=1)
        deviation = ((centred * voiced).square().sum() / (count - 1).clamp(min=1)).sqrt()
        stretch = (spread / deviation.clamp(min=1e-3)).clamp(*_STRETCH_RANGE)
        contour = torch.where(count >= _MIN_VOICED_FRAMES, centred * stretch, contour)
        if text.question_ends is not None:
            contour = _with_rises(contour, voiced, text, _QUESTION_TOP * spread)
        contour = width * self._varied(contour, text, spread, noise)
        if text.emphasis is not None:
            contour = contour + _EMPHASIS_SEMITONES * gliding(text.emphasis[0], text, contour, _EMPHASIS_GLIDE_FRAMES)
        return 2 ** ((level + contour) / 12) * voiced

    def range_for(self, text: Text, prompt_pitch: Tensor | None) -> PitchRange:
        """Returns the range to speak in: that of the text's speaker, or mostly that of a prompt."""
        corpus = PitchRange(*self._own_range(text).tolist())
        if prompt_pitch is None or not (prompt := pitch_range(prompt_pitch)):
            return corpus
        num_voiced = int((prompt_pitch > 0).sum())
        weight = num_voiced / (num_voiced + _PROMPT_HALF_WEIGHT_FRAMES)
        return PitchRange(prompt.level, weight * prompt.spread + (1 - weight) * corpus.spread)

    def contours(self, text: Text, frame_mask: Tensor) -> Tensor:
        """Returns [batch, frames, 2]: the semitones above the utterance's level, and the voicing logit."""
        return self._decode(text, self._encode(text), frame_mask)

    def _embed(self, text: Text) -> Tensor:
        return self.embed(text.rows()) + self.phrasing(text.phrasing)

    def _encode(self, text: Text) -> Tensor:
        x, token_mask = self._embed(text), length_mask(text.lengths, text.ids.shape[1])
        for block in self.token_blocks:
            x = block(x, token_mask)
        return x

    def _decode(self, text: Text, encoded: Tensor, frame_mask: Tensor) -> Tensor:
        x = spread_over_frames(encoded, text, frame_mask.shape[1], self.timing)
        outputs = self.head(self.frame_block(x, frame_mask)).float()
        return torch.cat([outputs[..., :1] * _SEMITONES_PER_UNIT, outputs[..., 1:]], dim=-1)

    def _errors(self, text: Text, encoded: Tensor, outputs: Tensor, frame_mask: Tensor, contour: Tensor) -> Errors:
        """`contour` is the true one, and NaN where it is unvoiced."""
        voiced = contour.isfinite()
        voicing_error = F.binary_cross_entropy_with_logits(outputs[..., 1], voiced.float(), reduction="none")
        contour_error = F.smooth_l1_loss(outputs[..., 0], contour.nan_to_num(), reduction="none")
        return {"pitch": (contour_error, voiced), "voicing": (voicing_error, frame_mask)}

    def _varied(self, contour: Tensor, text: Text, spread: float | Tensor, noise: Tensor | None) -> Tensor:
        return contour

    def _own_range(self, text: Text) -> Tensor:
        return self.corpus_range


def gliding(values: Tensor, text: Text, contour: Tensor, glide_frames: int) -> Tensor:
    """Gives each frame of `contour` its token's one of `values` [tokens], with a glide from each to the next."""
    assert text.durations is not None
    steps = values.cpu()[token_of_frame(text.durations.cpu(), contour.shape[0])]
    return F.avg_pool1d(steps[None], glide_frames, 1, glide_frames // 2)[0, 0]


def _with_rises(contour: Tensor, voiced: Tensor, text: Text, top: float | Tensor) -> Tensor:
    """Draws the last voiced frames of each question in `contour` [frames] up towards `top`, and lowers none."""
    assert text.durations is not None and text.question_ends is not None
    durations, so_far = text.durations.cpu(), voiced.cumsum(dim=0)
    end = text.question_ends.cpu()[0][token_of_frame(durations, contour.shape[0])[0]]
    left = so_far[durations[0].cumsum(dim=0)[end] - 1] - so_far
    share = (1 - left / _RISE_FRAMES).clamp(min=0) * (end > 0)
    return contour + share * (top - contour).clamp(min=0)
