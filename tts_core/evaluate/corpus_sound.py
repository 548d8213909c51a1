"""How a corpus sounds: the condition of a sample of its clips, and the few clips that stand for it."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

import numpy as np

from tts_core.audio.condition import ECHOING_S, NOISY_DB, Condition, measure_condition, speech_spectrum, typical
from tts_core.base.errors import pip_command
from tts_core.data.corpus.alignment import Fit
from tts_core.data.corpus.overview import Overview, Sample, load_excerpt

_NUM_PREDICTED = 5  # each takes about 0.4 s
_MIN_EXAMPLE_S, _PREDICTED_S = 2, 7.68  # the latter is the predictor's window
_MIN_FOR_SPREAD = 5

log = logging.getLogger(__name__)


class Measured(NamedTuple):
    sample: Sample
    condition: Condition
    spectrum: np.ndarray


class Example(NamedTuple):
    title: str
    sample: Sample
    condition: Condition
    quality: float | None


@dataclass(frozen=True)
class Measures:
    """Of a whole corpus, or of one speaker. What could not be measured is None."""

    num_measured: int
    condition: Condition | None
    level_spread_db: float | None
    """The range that holds the levels of eight clips in ten."""
    fit: Fit | None
    cleaning: frozenset[str]
    """What preparation has done to any of the clips."""
    quality: float | None = None


@dataclass(frozen=True)
class CorpusSound:
    clips: Sequence[Measured]
    whole: Measures
    speakers: dict[str, Measures]
    """Of the largest speakers, if there are several."""
    examples: Sequence[Example]


def measure_corpus(overview: Overview, predict_quality: bool = True) -> CorpusSound:
    every = [
        Measured(sample, measure_condition(*loaded), speech_spectrum(*loaded))
        for sample in overview.samples
        if (loaded := load_excerpt(sample.clip.excerpt))
    ]
    clips = [each for each in every if each.sample.is_random]
    spread = _from_best_to_worst(clips)
    qualities = _qualities(spread) if predict_quality else {}
    frames = [count for own in overview.sound_frames.values() for count in own]
    whole = _measures(clips, frames, median(qualities.values()) if qualities else None)
    speakers = {
        name: _measures([each for each in every if each.sample.speaker == name], overview.sound_frames.get(name, []))
        for name in overview.largest_speakers()
    }
    places = {len(spread) // 2: "A typical clip"}
    if len(spread) >= 3:
        places = {0: "The best clip", **places, len(spread) - 1: "The worst clip"}
    examples = [
        Example(places[index], each.sample, each.condition, qualities.get(index))
        for index, each in enumerate(spread)
        if index in places
    ]
    return CorpusSound(clips, whole, speakers, examples)


def _measures(clips: Sequence[Measured], frames: Sequence[int], quality: float | None = None) -> Measures:
    levels = [each.condition.level_dbfs for each in clips]
    return Measures(
        num_measured=len(clips),
        condition=typical([each.condition for each in clips]) if clips else None,
        level_spread_db=float(np.ptp(np.percentile(levels, [10, 90]))) if len(clips) >= _MIN_FOR_SPREAD else None,
        fit=Fit.of(frames) if frames else None,
        cleaning=frozenset(each.sample.cleaning for each in clips if each.sample.cleaning),
        quality=quality,
    )


def _from_best_to_worst(clips: Sequence[Measured]) -> list[Measured]:
    """Returns a few clips at even steps of a ranking by noise and echo. Short ones say little, and are passed over."""

    def badness(clip: Measured) -> float:
        """Ten decibels more noise weigh as much as a quarter of a second more echo."""
        return (NOISY_DB - min(clip.condition.snr_db, 2 * NOISY_DB)) / 10 + (clip.condition.decay_s or 0) / ECHOING_S

    ranked = sorted([each for each in clips if _is_long_enough(each)] or clips, key=badness)
    return [ranked[round(place)] for place in np.linspace(0, len(ranked) - 1, min(len(ranked), _NUM_PREDICTED))]


def _is_long_enough(clip: Measured) -> bool:
    return clip.sample.duration_s >= _MIN_EXAMPLE_S


def _qualities(clips: Sequence[Measured]) -> dict[int, float]:
    """Returns the predicted quality by index. Its weights come with their package, so nothing is downloaded."""
    if not any(map(_is_long_enough, clips)):
        return {}
    import torch

    from tts_core.evaluate.quality import QualityModel

    try:
        model = QualityModel("cpu")
    except ModuleNotFoundError:
        log.info("To predict the quality of the recordings, run %s", pip_command("distillmos"))
        return {}
    heard = (load_excerpt(each.sample.clip.excerpt, _PREDICTED_S) for each in clips)
    return {index: model(torch.from_numpy(loaded[0]), loaded[1]) for index, loaded in enumerate(heard) if loaded}
