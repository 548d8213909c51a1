"""Finding the phrases of a recording, which are the stretches of speech between pauses, with Silero VAD."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import ModuleType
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
_FRAME = 512  # the model gives one chance for so many samples
_BLOCK_S = 9600 * _FRAME / SAMPLE_RATE  # about five minutes
_LEAD_FRAMES = 64
_MIN_PAUSE_MS = 60
_MIN_SPEECH_MS = 60  # a word such as "a" may stand between two pauses
_MAX_GAIN = 30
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
    starts = np.arange(whole.start_s, whole.end_s, _BLOCK_S).tolist()
    return [Span(*ends) for ends in pairwise([*starts, whole.end_s])]


def voice_activity(path: Path, block: Span) -> list[int]:
    """Returns the chance of speech in each frame of the block, in per cent. The model starts early, for context."""
    num_frames = round(block.duration_s * SAMPLE_RATE / _FRAME)
    lead = min(int(block.start_s * SAMPLE_RATE / _FRAME), _LEAD_FRAMES)
    audio = read_span(path, Span(block.start_s - lead * _FRAME / SAMPLE_RATE, block.end_s))
    samples = F.pad(audio, (0, (lead + num_frames + 1) * _FRAME - len(audio))).numpy()
    gain = 0.5 / max(np.quantile(np.abs(samples[::16]), 0.999), 0.5 / _MAX_GAIN)  # it overlooks quiet speech
    chances = _model().audio_forward(samples * np.float32(gain), SAMPLE_RATE)[lead : lead + num_frames]
    return (100 * chances).round().astype(int).tolist()


def find_phrases(activity: Sequence[int], whole: Span) -> Speech:
    """Returns the phrases, given the `voice_activity` of all the blocks of `whole`.

    Speech that goes on for over MAX_PHRASE_S is split, with a pause of no length between its parts.
    """
    found = _silero().get_speech_timestamps_from_probs(
        [chance / 100 for chance in activity],
        SAMPLE_RATE,
        min_speech_duration_ms=_MIN_SPEECH_MS,
        max_speech_duration_s=MAX_PHRASE_S,
        min_silence_duration_ms=_MIN_PAUSE_MS,
        speech_pad_ms=0,
    )
    return Speech(
        whole, [Span(*(whole.start_s + each[key] / SAMPLE_RATE for key in ("start", "end"))) for each in found]
    )


@cache
def _model() -> Any:
    require("onnxruntime", "segment")
    return _silero().load_silero_vad(sequence=True)


def _silero() -> ModuleType:
    threads = torch.get_num_threads()
    module = require("silero_vad", "segment")
    torch.set_num_threads(threads)  # importing it leaves torch with one thread
    return module
