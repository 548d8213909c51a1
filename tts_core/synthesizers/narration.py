"""Speaking one text of any length into one audio file, with its words and subtitles."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from tts_core.audio.writing import AudioFile
from tts_core.base.files import to_json, write_text
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Piece, Request, Synthesizer, Word
from tts_core.infer.subtitles import Cue, cues_of, write_subtitles
from tts_core.runtime.progress import progress_bar, with_progress
from tts_core.synthesizers.streaming import Stream
from tts_core.synthesizers.traits import traits_of
from tts_core.text.pieces import Cutter, packed
from tts_core.text.script import passages

BLOCK_CHARS = 1000
"""A longer text is spoken in blocks of at most this size, each of which is written before the next is made."""

log = logging.getLogger(__name__)


def narrate(synthesizer: Synthesizer, request: Request, seed: int, file: AudioFile, subtitles: Path | None) -> float:
    """Returns the duration of the speech, in seconds."""
    pieces = _pieces(synthesizer, request, seed, with_subtitles=subtitles is not None)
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


def _pieces(synthesizer: Synthesizer, request: Request, seed: int, with_subtitles: bool) -> Iterator[Piece]:
    """Subtitles are made sentence by sentence, which times them even where the model does not time its words."""
    text = request.text
    wants_pieces = request.duration_s is None and (with_subtitles or len(text) > BLOCK_CHARS)
    if wants_pieces and (traits := traits_of(synthesizer)):
        parts = Cutter(traits.language or "en", starts_short=False).cut(text, is_last=True)
        parts = parts if with_subtitles else list(packed(parts, BLOCK_CHARS))
        yield from with_progress(
            Stream(synthesizer, request, seed).speak_parts(parts), len(parts), "pieces", "Speaking"
        )
    else:
        with progress_bar(1, "request", "Speaking"):
            [result] = synthesize_batch(synthesizer, [request], seed)
        yield Piece.of(result, " ".join(part.text for part in passages(text)) if with_subtitles else text)
