"""The listening report: one static page beside the audio."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_core.audio.config import MELS
from tts_core.audio.io import read_audio
from tts_core.audio.mel import log_mel
from tts_core.audio.picture import mel_picture
from tts_core.base.files import atomic_folder
from tts_core.evaluate.measures import NO_LISTENER
from tts_core.evaluate.outputs import MAX_DURATION_S, TimedWords
from tts_core.evaluate.pages import MAX_ROWS, relative_url, write_page
from tts_core.evaluate.score import FileScore, OutputScore, file_details, part_tables, table

PICTURES = "report-pictures"
_PICTURE_S = 30
_PIXELS_PER_S = 100
_MEL = MELS["vocos"]
_MEL_LIMITS = (-6.0, 5.0)  # the same for every picture, so that faint output looks faint
_EXTRA_WORDS = 10  # added to each text's length in the ranking, so that one misheard word does not lead it


@dataclass(frozen=True)
class _Picture:
    url: str
    duration_s: float
    words: TimedWords


@dataclass(frozen=True)
class _Track:
    name: str
    audio_url: str | None
    picture: _Picture | None = None
    file_score: FileScore | None = None


def write_report(folder: Path, scores: Sequence[OutputScore], overview: Mapping[str, Any]) -> Path:
    """Writes report.html and returns its path. `overview` is the content of score.json without its utterances."""
    worst = sorted(scores, key=_badness, reverse=True)[:MAX_ROWS]
    with atomic_folder(folder / PICTURES) as pictures:
        rows = [(score, _tracks(score, folder, pictures)) for score in worst]
    path = folder / "report.html"
    write_page(
        path,
        "report.html",
        **overview,
        title=f"Scores of {folder.name if folder.is_absolute() else folder}",
        tables=[table(overview), *part_tables(overview)],
        counts_in_words=counts_in_words(overview),
        rows=rows,
        no_listener=NO_LISTENER,
        file_details=file_details,
        pixels=lambda seconds: round(seconds * _PIXELS_PER_S),
        frequency_ticks=[(khz, _height(1000 * khz)) for khz in (0, 1, 2, 4, 8)],
    )
    return path


def counts_in_words(overview: Mapping[str, Any]) -> str:
    """The status ok only says that an output is complete, and must not pass for praise of a poor voice."""
    names = {"ok": "spoken"} if overview["verdict"]["findings"] else {}
    return ", ".join(f"{count} {names.get(status, status)}" for status, count in overview["counts"].items() if count)


def _badness(score: OutputScore) -> tuple[float, ...]:
    own, truth = score.file_score, score.references.get("recording") or score.references.get("original")
    errors = (0.0, 0.0)
    if own.comparison:
        # What the recogniser also gets wrong in the true recording is not the model's fault.
        excused = truth.comparison.word_errors if truth and truth.comparison and not truth.problem else 0
        wrong_words = max(0, own.comparison.word_errors - excused)
        errors = (wrong_words / (own.comparison.num_words + _EXTRA_WORDS), own.comparison.cer if wrong_words else 0)
    mel_distance = (own.fidelity and own.fidelity.mel_distance) or 0
    has_no_audio = score.status in ("failed", "missing")
    return has_no_audio, score.status == "truncated", *errors, mel_distance, -(own.acoustics["quality"] or 0)


def _tracks(score: OutputScore, folder: Path, pictures: Path) -> list[_Track]:
    def track(name: str, path: Path | None, file_score: FileScore, words: TimedWords = ()) -> _Track:
        if not path or file_score.problem:
            return _Track(name, None, None, file_score)
        file_name = f"{name}-{score.output.id}.jpg"
        duration_s = _draw(path, pictures / file_name)
        shown = [(word, start_s) for word, start_s in words if 0 <= start_s < duration_s]
        picture = _Picture(relative_url(folder / PICTURES / file_name, folder), duration_s, shown)
        return _Track(name, relative_url(path, folder), picture, file_score)

    tracks = [track("output", score.output.audio, score.file_score, score.output.words)]
    tracks += [track(name, path, score.references[name]) for name, path in score.output.references.items()]
    if score.output.prompt and score.output.prompt.is_file():
        tracks.append(_Track("prompt", relative_url(score.output.prompt, folder)))
    return tracks


def _draw(audio_path: Path, picture_path: Path) -> float:
    """Saves the spectrogram, and returns the seconds that it shows."""
    audio = read_audio(audio_path, _MEL.sample_rate, MAX_DURATION_S)[: _PICTURE_S * _MEL.sample_rate]
    mel_picture(log_mel(audio, _MEL), _MEL_LIMITS).save(picture_path, quality=85)
    return len(audio) / _MEL.sample_rate


def _height(hz: float) -> float:
    """Returns where a frequency lies in the picture, from 0 to 1. The Vocos mel uses the HTK scale."""
    return math.log1p(hz / 700) / math.log1p(_MEL.sample_rate / 2 / 700)
