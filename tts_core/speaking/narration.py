"""Writing the speech of one text of any length into one audio file, with its words and subtitles."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tts_core.audio.writing import AudioFile
from tts_core.base.files import to_json, write_text
from tts_core.infer.request import Piece, Word
from tts_core.speaking.subtitles import Cue, cues_of, write_subtitles

log = logging.getLogger(__name__)


def narrate(pieces: Iterator[Piece], file: AudioFile, subtitles: Path | None) -> float:
    """Writes each piece as it is made, so that memory does not grow. Returns the duration in seconds."""
    words: list[Word] = []
    cues: list[Cue] = []
    first, is_truncated = next(pieces), False
    with file.writing(first.sample_rate) as append:
        for piece in chain([first], pieces):
            append(piece.audio)
            words += piece.words_in_whole
            cues += cues_of(piece) if subtitles else ()
            is_truncated |= piece.status == "truncated"
    if words:
        write_text(file.path.with_suffix(".words.json"), to_json([word._asdict() for word in words]))
    if subtitles:
        write_subtitles(subtitles, cues)
    if is_truncated:
        log.warning("the speech is truncated: the model had not ended it at its limit of length")
    return piece.start_s + piece.duration_s
