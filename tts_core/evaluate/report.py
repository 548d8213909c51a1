"""The listening report: one static page beside the audio."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tts_core.audio.config import MELS
from tts_core.audio.io import read_audio
from tts_core.audio.mel import log_mel
from tts_core.audio.picture import mel_picture
from tts_core.base.errors import require
from tts_core.base.files import atomic_folder, write_text
from tts_core.evaluate.measures import NO_LISTENER
from tts_core.evaluate.outputs import MAX_DURATION_S
from tts_core.evaluate.score import FileScore, OutputScore, table

MAX_ROWS = 200
PICTURES = "report-pictures"
_PICTURE_S = 30
_MEL_LIMITS = (-6.0, 5.0)  # the same for every picture, so that faint output looks faint


@dataclass(frozen=True)
class _Track:
    name: str
    audio_url: str | None
    picture_url: str | None = None
    file_score: FileScore | None = None


def write_report(folder: Path, scores: Sequence[OutputScore], overview: Mapping[str, Any]) -> Path:
    """Writes report.html and returns its path. `overview` is the content of score.json without its utterances."""
    jinja2 = require("jinja2", "score")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["percent"] = "{:.1%}".format
    template = environment.from_string(files("tts_core.evaluate").joinpath("report.html").read_text(encoding="utf-8"))
    worst = sorted(scores, key=_error_rank, reverse=True)[:MAX_ROWS]
    with atomic_folder(folder / PICTURES) as pictures:
        rows = [(score, _tracks(score, folder, pictures)) for score in worst]
    path = folder / "report.html"
    write_text(
        path, template.render(overview, title=str(folder), table=table(overview), rows=rows, no_listener=NO_LISTENER)
    )
    return path


def _error_rank(score: OutputScore) -> tuple[float, ...]:
    comparison, fidelity = score.file_score.comparison, score.file_score.fidelity
    rates = (comparison.wer, comparison.cer) if comparison else (0, 0)
    return *rates, (fidelity and fidelity.mel_distance) or 0


def _tracks(score: OutputScore, folder: Path, pictures: Path) -> list[_Track]:
    def url(path: Path) -> str:
        return quote(path.relative_to(folder).as_posix())

    def track(name: str, path: Path | None, file_score: FileScore) -> _Track:
        if not path or file_score.problem:
            return _Track(name, None, None, file_score)
        picture = f"{name}-{score.output.id}.jpg"
        _draw(path, pictures / picture)
        return _Track(name, url(path), url(folder / PICTURES / picture), file_score)

    tracks = [track("output", score.output.audio, score.file_score)]
    tracks += [track(name, path, score.references[name]) for name, path in score.output.references.items()]
    if score.output.prompt and score.output.prompt.is_file():
        tracks.append(_Track("prompt", url(score.output.prompt)))
    return tracks


def _draw(audio_path: Path, picture_path: Path) -> None:
    config = MELS["vocos"]
    audio = read_audio(audio_path, config.sample_rate, MAX_DURATION_S)[: _PICTURE_S * config.sample_rate]
    mel_picture(log_mel(audio, config), _MEL_LIMITS).save(picture_path, quality=85)
