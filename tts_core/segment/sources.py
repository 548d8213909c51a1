"""Which rows of a corpus are to be segmented, and where the words of each come from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.audio.reading import open_sound
from tts_core.base.encoding import read_joined_text
from tts_core.base.errors import UserError
from tts_core.data.corpus.cuts import MAX_OVERSHOOT_S
from tts_core.data.corpus.decode import MAX_DURATION_S
from tts_core.data.corpus.locate import AudioFinder, name_key
from tts_core.data.corpus.rows import AUDIO_SUFFIXES, Row
from tts_core.runtime.progress import with_progress
from tts_core.segment.config import SegmentConfig
from tts_core.segment.pairing import check_for_texts, stray_subtitles, subtitles_in, subtitles_of

MAX_TEXT_BYTES = 16 << 20  # several times what can be read aloud in MAX_DURATION_S


@dataclass(frozen=True)
class Source:
    """A stretch of a recording. With neither `row.text` nor `subtitles`, a recogniser has to write its words."""

    row: Row
    path: Path
    end_s: float
    subtitles: Path | None = None

    @property
    def has_words(self) -> bool:
        return bool(self.row.text or self.subtitles)

    @property
    def is_txt(self) -> bool:
        return _is_txt(self.row)


def find_sources(
    rows: Sequence[Row], finder: AudioFinder, files: Sequence[Path], config: SegmentConfig, encoding: str
) -> list[Row | Source]:
    """Returns the rows, with a Source in place of each one that is to be segmented.

    `files` are those of the folder, if the corpus is a folder. A short clip without a text is transcribed only
    in such a folder, and only if no clip has one. Elsewhere it is an oversight.
    """
    if config.longer_than == math.inf:
        return list(rows)
    subtitles_in.cache_clear()
    sources = [_source(row, finder) for row in with_progress(rows, len(rows), "rows", "Measuring")]
    short = [source for source in sources if source and source.end_s - source.row.start_s <= config.longer_than]
    has_transcripts = not files or any(source.row.text for source in short)

    def choice(row: Row, source: Source | None) -> Row | Source:
        if source is None:
            return row
        if not row.text and not _is_txt(row) and (row.start_s, row.end_s) == (0, None):
            try:
                source = replace(source, subtitles=subtitles_of(source.path, source.row.language or config.language))
            except UserError as error:
                return source.row.rejected("subtitles in doubt", str(error))
        if source.end_s - row.start_s > config.longer_than:
            return _with_whole_text(source, encoding)
        return row if _is_txt(row) or row.text or (has_transcripts and not source.subtitles) else source

    entries = _without_copies(list(map(choice, rows, sources)))
    if wordless := [entry.path for entry in entries if isinstance(entry, Source) and not entry.has_words]:
        check_for_texts(files, wordless, encoding)
    return [*entries, *stray_subtitles(files)]


def _without_copies(entries: list[Row | Source]) -> list[Row | Source]:
    """Of talk.wav and talk.mp4 in a folder, keeps the better format, as the import does where they share a .txt."""
    bare = [entry for entry in entries if isinstance(entry, Source) and entry.row.source.name == entry.path.name]
    bare.sort(key=lambda source: AUDIO_SUFFIXES.index(source.path.suffix.lower()), reverse=True)
    best = {source.path.with_suffix(""): source for source in bare}
    copies: dict[Row | Source, Row] = {
        source: source.row.rejected("duplicate", f"{other.path.name} is taken for the same recording")
        for source in bare
        if (other := best[source.path.with_suffix("")]) is not source
    }
    return [copies.get(entry, entry) for entry in entries]


def _is_txt(row: Row) -> bool:
    """Returns whether the row stands for a .txt beside a recording, and not for a line of a table."""
    return row.source.suffix.lower() == ".txt" and name_key(row.source.stem) in (
        name_key(Path(row.audio).name),
        name_key(Path(row.audio).stem),
    )


def _source(row: Row, finder: AudioFinder) -> Source | None:
    """Returns None for a row with a fault that segmenting does not cure. The import reports that."""
    lacks_text = row.fault and row.fault.cause in ("no .txt beside the audio", "transcript too long")
    if (row.fault and not lacks_text) or not row.audio or not isinstance(path := finder.find(row.audio), Path):
        return None
    try:
        with open_sound(path) as sound:
            duration_s = sound.stated_s
            if duration_s is None or duration_s == math.inf:
                duration_s = (
                    sum(map(len, sound.blocks(0, (MAX_DURATION_S + 1) * sound.sample_rate))) / sound.sample_rate
                )
    except UserError:
        return None
    end_s = duration_s if row.end_s is None else row.end_s
    if (
        not 0 <= row.start_s < min(end_s, duration_s)
        or end_s > duration_s + MAX_OVERSHOOT_S
        or duration_s > MAX_DURATION_S
    ):
        return None
    return Source(replace(row, fault=None), path, min(end_s, duration_s))


def _with_whole_text(source: Source, encoding: str) -> Source | Row:
    """Reads a .txt again, since a book may be over the limit for a clip, and its first lines count when it is cited."""
    row = source.row
    if not _is_txt(row):
        return source
    if row.source.stat().st_size > MAX_TEXT_BYTES:
        return row.rejected("transcript too long", f"the file is over {MAX_TEXT_BYTES >> 20} MiB")
    try:
        text = read_joined_text(row.source, encoding)
    except UserError as error:
        return row.rejected("unreadable transcript", str(error))
    if not text.strip():
        return row.rejected("empty transcript", "delete the file to have a recogniser write one")
    return replace(source, row=replace(row, text=text))
