"""corpus.html: one page that describes a prepared corpus. It holds its own audio, so it can be copied anywhere."""

import base64
import io
import math
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from tts_core.audio.condition import BAND_STEP_HZ
from tts_core.base.files import to_json, write_text
from tts_core.data.config import DataConfig
from tts_core.data.corpus.overview import MAX_EXCERPT_S, Overview, load_excerpt
from tts_core.data.corpus.rows import Excerpt
from tts_core.evaluate.corpus_sound import CorpusSound, Measures
from tts_core.evaluate.corpus_verdict import measures_in_words
from tts_core.evaluate.pages import write_page
from tts_core.evaluate.verdicts import CORPUS_VERDICT, Verdict

_PLAYER_RATE = 24000
_SHOWN_KHZ, _SHOWN_DB = 16, 100


class _Bar(NamedTuple):
    label: str
    num_cuts: int
    is_trained_on: bool


def write_corpus_page(data_dir: Path, overview: Overview, sound: CorpusSound, verdict: Verdict) -> Path:
    """Also writes the verdict and its measures as JSON, for other programs. Returns the page's path."""
    measures = _figures(sound.whole) | {"by_speaker": {name: _figures(own) for name, own in sound.speakers.items()}}
    write_text(data_dir / CORPUS_VERDICT, to_json(asdict(verdict) | {"measures": measures}))
    durations_s = np.concatenate(list(overview.durations_s.values()))
    limits_khz = [each.condition.band_hz / 1000 for each in sound.clips]
    path = data_dir / "corpus.html"
    write_page(
        path,
        "corpus.html",
        title="The corpus",
        overview=overview,
        sound=sound,
        verdict=verdict,
        table=_table(overview, sound),
        hours=durations_s.sum() / 3600,
        num_cuts=len(durations_s),
        quantiles_s=np.percentile(durations_s, [0, 5, 50, 95, 100]),
        bars=_bars(durations_s),
        band_khz=np.percentile(limits_khz, [10, 50, 90], method="nearest").tolist() if limits_khz else None,
        curve=_curve([each.spectrum for each in sound.clips]),
        shown_khz=_SHOWN_KHZ,
        shown_db=_SHOWN_DB,
        max_duration_s=DataConfig.filter_max_duration,
        max_excerpt_s=MAX_EXCERPT_S,
        audio_url=_audio_url,
    )
    return path


def _figures(measures: Measures) -> dict[str, object]:
    names = ("level_dbfs", "snr_db", "decay_s", "band_hz")
    return {
        **{name: getattr(measures.condition, name, None) for name in names},
        **{name: getattr(measures.fit, name, None) for name in ("at_minimum", "unevenness")},
        "level_spread_db": measures.level_spread_db,
        "quality": measures.quality,
    }


def _table(overview: Overview, sound: CorpusSound) -> list[list[str]]:
    """Returns a row of text cells for the corpus and for each speaker, under their headings."""
    groups = [("all", sound.whole, sum(map(sum, overview.durations_s.values())))]
    groups += [(name, own, sum(overview.speakers[name])) for name, own in sound.speakers.items()]
    rows = [[name, f"{speech_s / 60:,.1f}", *measures_in_words(own).values()] for name, own, speech_s in groups]
    return [["", "minutes", *measures_in_words(sound.whole)], *rows]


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


def _audio_url(excerpt: Excerpt | None) -> str | None:
    if not (loaded := load_excerpt(excerpt)):
        return None
    samples = soxr.resample(*loaded, _PLAYER_RATE)
    if not len(samples):
        return None
    buffer = io.BytesIO()
    soundfile.write(buffer, samples / max(1, np.abs(samples).max()), _PLAYER_RATE, format="MP3")
    return "data:audio/mpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
