"""Subtitles for synthesized speech, as SRT or WebVTT, in the spelling of the text as it was given."""

import html
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tts_core.base.files import write_text
from tts_core.infer.request import Piece, Word
from tts_core.text.splitting.chunking import chunk_text
from tts_core.text.words import word_ranges

LINE_COLUMNS = 42
_CUE_COLUMNS = 76  # less than two full lines, so that there is a choice of places to break it
_AUDIBLE = 0.01  # of the peak


class Cue(NamedTuple):
    lines: list[str]
    start_s: float
    end_s: float
    speaker: str | None = None


def cues_of(piece: Piece, names_speaker: bool = False) -> Iterator[Cue]:
    """Cuts a piece's text into cues of one or two lines. Where no words are timed, time is shared by characters."""
    if not (text := " ".join(piece.text.split())):  # as for an empty <sub>
        return
    anchors = list(_anchors(text, piece.words_in_whole)) or list(zip((0, len(text)), _audible_s(piece), strict=True))
    places, times = zip(*anchors, strict=True)
    end, speaker = 0, " ".join(piece.speaker.split()) if names_speaker and piece.speaker else None
    label_columns = min(_columns(_label(speaker)), LINE_COLUMNS // 2)
    for cue in _cut(text, _CUE_COLUMNS - 2 * label_columns):
        lines = _cut(cue, LINE_COLUMNS - label_columns)
        for pair in (lines[first : first + 2] for first in range(0, len(lines), 2)):
            start = text.index(pair[0], end)
            for line in pair:
                end = text.index(line, end) + len(line)
            # In a script without spaces one word ends where the next starts, and there may be a pause between them.
            start_s, end_s = np.interp([start + 1e-6, end - 1e-6], places, times).tolist()
            yield Cue(pair, start_s, end_s, speaker)


def write_subtitles(path: Path, cues: Sequence[Cue]) -> None:
    is_vtt = path.suffix.lower() == ".vtt"
    blocks = ["WEBVTT"] if is_vtt else []
    for number, cue in enumerate(cues, start=1):
        times = " --> ".join(_timestamp(each, "." if is_vtt else ",") for each in (cue.start_s, cue.end_s))
        text = "\n".join(cue.lines)
        if is_vtt:
            voice = f"<v {html.escape(cue.speaker, quote=False)}>" if cue.speaker else ""
            text = voice + html.escape(text, quote=False)
        else:  # SRT has no markup for a speaker, and no escapes
            text = _label(cue.speaker) + text
        blocks.append(f"{number}\n{times}\n{text}")
    write_text(path, "".join(f"{block}\n\n" for block in blocks))


def _anchors(text: str, words: Sequence[Word]) -> Iterator[tuple[int, float]]:
    """Yields places in `text` with their times: the ends of each word, or of each stretch that was spoken otherwise."""
    written = list(word_ranges(text))
    keys = [_key(text[start:end]) for start, end in written], [_key(word.text) for word in words]
    for kind, first, last, first_spoken, last_spoken in SequenceMatcher(None, *keys, autojunk=False).get_opcodes():
        ranges, spoken = written[first:last], words[first_spoken:last_spoken]
        if kind == "equal":
            for (start, end), word in zip(ranges, spoken, strict=True):
                yield from ((start, word.start_s), (end, word.end_s))
        elif kind == "replace":
            yield from ((ranges[0][0], spoken[0].start_s), (ranges[-1][1], spoken[-1].end_s))


def _audible_s(piece: Piece) -> list[float]:
    """Returns when the piece's sound starts and ends, so that no cue stays on through a long pause."""
    level = piece.audio.abs()
    audible = (level >= _AUDIBLE * level.max()).nonzero()
    return [piece.start_s + int(audible[end]) / piece.sample_rate for end in (0, -1)]


def _key(word: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", word.casefold())))


def _label(speaker: str | None) -> str:
    return f"{speaker}: " if speaker else ""


def _columns(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def _cut(text: str, max_columns: int) -> list[str]:
    return chunk_text(text, max_columns * len(text.encode()) // _columns(text))


def _timestamp(time_s: float, decimal_mark: str) -> str:
    seconds, milliseconds = divmod(round(time_s * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"
