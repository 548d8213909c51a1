"""corpus.html: one page that describes a prepared corpus. It holds its own audio, so it can be copied anywhere."""

import base64
import io
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from tts_core.data.config import DataConfig
from tts_core.data.corpus.overview import BAND_STEP_HZ, MAX_EXCERPT_S, Clip, band_limit_hz, load_excerpt, survey
from tts_core.evaluate.pages import write_page

_PLAYER_RATE = 24000
_SHOWN_KHZ, _SHOWN_DB = 16, 100


class _Bar(NamedTuple):
    label: str
    num_cuts: int
    is_trained_on: bool


def write_corpus_page(data_dir: Path) -> Path:
    overview = survey(data_dir)
    durations_s = np.concatenate(list(overview.durations_s.values()))
    limits_khz = [band_limit_hz(spectrum) / 1000 for spectrum in overview.spectra]
    path = data_dir / "corpus.html"
    write_page(
        path,
        "corpus.html",
        title="The corpus",
        overview=overview,
        hours=durations_s.sum() / 3600,
        num_cuts=len(durations_s),
        quantiles_s=np.percentile(durations_s, [0, 5, 50, 95, 100]),
        bars=_bars(durations_s),
        band_khz=np.percentile(limits_khz, [10, 50, 90], method="nearest").tolist() if limits_khz else None,
        curve=_curve(overview.spectra),
        shown_khz=_SHOWN_KHZ,
        shown_db=_SHOWN_DB,
        max_duration_s=DataConfig.filter_max_duration,
        max_excerpt_s=MAX_EXCERPT_S,
        audio_url=_audio_url,
    )
    return path


def _bars(durations_s: np.ndarray) -> list[_Bar]:
    """Returns a histogram with a bar for each second, and one for all that is too long to train on."""
    limit = math.ceil(DataConfig.filter_max_duration)
    counts = np.bincount(np.minimum(np.ceil(durations_s) - 1, limit).clip(0).astype(int), minlength=10).tolist()
    return [
        _Bar(f"{second} to {second + 1} s" if second < limit else f"over {limit} s", count, second < limit)
        for second, count in enumerate(counts)
    ]


def _curve(spectra: list[np.ndarray]) -> str:
    """Returns the median spectrum as the points of an SVG polygon, in kHz and in dB below the peak."""
    size = _SHOWN_KHZ * 1000 // BAND_STEP_HZ + 1
    padded = [np.pad(each, (0, size), constant_values=-_SHOWN_DB)[:size] for each in spectra] or [np.zeros(size)]
    depths = np.minimum(-np.median(padded, axis=0), _SHOWN_DB)
    points = [f"{index * BAND_STEP_HZ / 1000:g},{depth:.1f}" for index, depth in enumerate(depths)]
    return " ".join([f"0,{_SHOWN_DB}", *points, f"{_SHOWN_KHZ},{_SHOWN_DB}"])


def _audio_url(clip: Clip) -> str | None:
    if not (loaded := load_excerpt(clip.excerpt)):
        return None
    samples = soxr.resample(*loaded, _PLAYER_RATE)
    if not len(samples):
        return None
    buffer = io.BytesIO()
    soundfile.write(buffer, samples / max(1, np.abs(samples).max()), _PLAYER_RATE, format="MP3")
    return "data:audio/mpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
