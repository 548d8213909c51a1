"""Finding the phrases of a recording, which are the stretches of speech between pauses, with Silero VAD."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.reading import mono, read_part
from tts_core.audio.resampling import resample
from tts_core.base.errors import require

SAMPLE_RATE = 16000
MAX_PHRASE_S = 25.0
_FRAME = 512  # the model's only chunk size at this rate
_FRAME_S = _FRAME / SAMPLE_RATE
_BLOCK_FRAMES = 9600  # about five minutes
_LANE_FRAMES = 300
_WARM_UP_FRAMES = 32
_ON, _OFF = 50, 35  # Silero's own thresholds, in per cent
_MIN_PAUSE_S = 0.09
_MIN_SPEECH_S = 0.09
_MARGIN_S = 0.25


class Span(NamedTuple):
    start_s: float
    end_s: float

    @property
    def duration_s(self) -> float:
        return self.end_s - self.start_s


@dataclass(frozen=True)
class Speech:
    whole: Span
    phrases: Sequence[Span]

    def pause_s(self, index: int) -> float:
        """Returns the pause before a phrase. Before the first and after the last, it is infinite."""
        is_inner = 0 < index < len(self.phrases)
        return self.phrases[index].start_s - self.phrases[index - 1].end_s if is_inner else math.inf

    def spoken_s(self, phrases: range) -> float:
        return sum(self.phrases[index].duration_s for index in phrases)

    def span(self, phrases: range) -> Span:
        """Returns these phrases with a margin, which takes at most half of the pause on each side."""
        start_s = self.phrases[phrases.start].start_s - min(_MARGIN_S, self.pause_s(phrases.start) / 2)
        end_s = self.phrases[phrases.stop - 1].end_s + min(_MARGIN_S, self.pause_s(phrases.stop) / 2)
        return Span(round(max(start_s, self.whole.start_s), 3), round(min(end_s, self.whole.end_s), 3))


def read_span(path: Path, span: Span, sample_rate: int = SAMPLE_RATE) -> Tensor:
    samples, rate = read_part(path, span.start_s, span.duration_s)
    audio = torch.from_numpy(mono(samples)).nan_to_num()
    return resample(audio, rate, sample_rate) if len(audio) else audio


def blocks_of(whole: Span) -> list[Span]:
    starts = np.arange(whole.start_s, whole.end_s, _BLOCK_FRAMES * _FRAME_S).tolist()
    return [Span(*ends) for ends in pairwise([*starts, whole.end_s])]


@torch.inference_mode()
def voice_activity(path: Path, block: Span) -> list[int]:
    """Returns the chance of speech in each frame of the block, in per cent.

    The model takes one frame at a time, so the block is dealt into lanes that run as a batch. Each begins a little
    early, to give the model's state its context.
    """
    num_frames, lead_s = round(block.duration_s / _FRAME_S), min(block.start_s, _WARM_UP_FRAMES * _FRAME_S)
    audio = read_span(path, Span(block.start_s - lead_s, block.end_s))
    audio = F.pad(audio, (_WARM_UP_FRAMES * _FRAME - round(lead_s * SAMPLE_RATE), 0))
    num_lanes, lane = max(1, math.ceil(num_frames / _LANE_FRAMES)), _WARM_UP_FRAMES + _LANE_FRAMES
    audio = F.pad(audio, (0, (_WARM_UP_FRAMES + num_lanes * _LANE_FRAMES) * _FRAME - len(audio)))
    chances = _silero().audio_forward(audio.unfold(0, lane * _FRAME, _LANE_FRAMES * _FRAME), SAMPLE_RATE)
    return (100 * chances[:, _WARM_UP_FRAMES:]).flatten()[:num_frames].round().int().tolist()


@cache
def _silero() -> Any:
    threads = torch.get_num_threads()
    model = require("silero_vad", "segment").load_silero_vad()
    torch.set_num_threads(threads)  # importing it leaves torch with one thread
    return model


def find_phrases(activity: Sequence[int], whole: Span) -> Speech:
    """Returns the phrases, given the `voice_activity` of all the blocks of `whole`."""
    chances = np.array(activity, np.uint8)
    runs: list[list[int]] = []
    for start, end in np.flatnonzero(np.diff(np.r_[False, chances >= _OFF, False])).reshape(-1, 2).tolist():
        if chances[start:end].max() < _ON:
            continue
        if runs and (start - runs[-1][1]) * _FRAME_S < _MIN_PAUSE_S:
            runs[-1][1] = end
        else:
            runs.append([start, end])
    kept = (run for run in runs if (run[1] - run[0]) * _FRAME_S >= _MIN_SPEECH_S)
    frames = (part for start, end in kept for part in _limited(chances, start, end))
    return Speech(whole, [Span(*(whole.start_s + frame * _FRAME_S for frame in part)) for part in frames])


def _limited(chances: np.ndarray, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Splits speech that goes on for too long to be recognised at once. Its parts have no pause between them."""
    limit = int(MAX_PHRASE_S / _FRAME_S)
    while end - start > limit:
        split = start + limit // 4 + int(chances[start + limit // 4 : start + 3 * limit // 4].argmin())
        yield start, split
        start = split
    yield start, end
