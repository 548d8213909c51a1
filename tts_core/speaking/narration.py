"""Writing one text of any length, or the lines of a dialogue, as one audio file with its words and subtitles."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from tts_core.audio.writing import AudioFile, StandardOutput
from tts_core.base.files import to_json, write_text
from tts_core.infer.request import Piece
from tts_core.speaking.jobs import Job
from tts_core.speaking.pipeline import Pipeline
from tts_core.speaking.subtitles import Cue, cues_of, write_subtitles
from tts_core.text.markup.spans import TURN_PAUSE_S

log = logging.getLogger(__name__)


def in_turns(pipeline: Pipeline, plans: Sequence[Sequence[Job]], batch_size: int) -> Iterator[Piece]:
    """Speaks the requests one after another, with a pause between two unless their texts or durations say otherwise."""
    end_s = 0.0
    for number, jobs in enumerate(map(list, plans)):
        is_free = jobs[0].request.duration_s is None
        if is_free and number > 0 and jobs[0].part.pause_before_s is None:
            jobs[0] = jobs[0]._replace(part=replace(jobs[0].part, pause_before_s=0.0))
        if is_free and number < len(plans) - 1 and jobs[-1].part.pause_after_s is None:
            jobs[-1] = jobs[-1]._replace(part=replace(jobs[-1].part, pause_after_s=TURN_PAUSE_S))
        for piece in pipeline.speak(jobs, batch_size):
            yield replace(piece, start_s=end_s)
            end_s += piece.duration_s


def narrate(pieces: Iterator[Piece], file: AudioFile, subtitles: Path | None, is_dialogue: bool = False) -> float:
    """Writes each piece as it is made, so that memory does not grow. Returns the duration in seconds.

    The words and the subtitles of a dialogue name their speakers.
    """
    words: list[dict[str, Any]] = []
    cues: list[Cue] = []
    first, is_truncated = next(pieces), False
    with file.writing(first.sample_rate) as append:
        for piece in chain([first], pieces):
            append(piece.audio)
            label = {"speaker": piece.speaker} if is_dialogue and piece.speaker else {}
            words += (word._asdict() | label for word in piece.words_in_whole)
            cues += cues_of(piece, is_dialogue) if subtitles else ()
            is_truncated |= piece.status == "truncated"
    if words and not isinstance(file, StandardOutput):
        write_text(file.path.with_suffix(".words.json"), to_json(words))
    if subtitles:
        write_subtitles(subtitles, cues)
    if is_truncated:
        log.warning("the speech is truncated: the model had not ended it at its limit of length")
    return piece.start_s + piece.duration_s
