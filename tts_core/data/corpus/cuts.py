"""Check each row against its audio, and make cuts of those that pass."""

import math
import os
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from lhotse import AudioSource, Recording, SupervisionSegment
from lhotse.cut import Cut

from tts_core.data.corpus.cleaning import clipping_faults, non_speech_faults
from tts_core.data.corpus.decode import Decoded, decode
from tts_core.data.corpus.ids import cut_ids
from tts_core.data.corpus.levels import Levels, levels_between
from tts_core.data.corpus.locate import AudioFinder
from tts_core.data.corpus.rows import KEPT, MACHINE_MADE, Excerpt, Fault, Row
from tts_core.data.jobs import job_pool
from tts_core.runtime.progress import progress_bar, with_progress

MAX_TEXT_CHARS = 20_000
MAX_OVERSHOOT_S = 0.5  # how far a segment may run past its recording, as in Kaldi
_FILES_FOR_PROCESSES = 2000  # on many short clips, threads mostly wait for each other


@dataclass(frozen=True)
class _Clip:
    row: Row
    path: Path
    audio: Decoded
    start: int  # in samples
    end: int
    levels: Levels


def make_cuts(
    rows: Sequence[Row], finder: AudioFinder, keep_non_speech: bool = False, keep_clipped: bool = False
) -> tuple[list[Cut], list[Row]]:
    """Returns the cuts and the rejected rows. Every row ends up in one of the two lists, in its original order."""
    paths = [
        _check_row(row) or finder.find(row.audio) for row in with_progress(rows, len(rows), "rows", "Finding audio")
    ]
    uses = Counter(path for path in paths if isinstance(path, Path))
    decoded = _decode_all(list(uses))
    found = [
        path if isinstance(path, Fault) else _clip(row, path, decoded[path], has_own_file=uses[path] == 1)
        for row, path in zip(rows, paths, strict=True)
    ]
    if not keep_non_speech:
        found = _cleaned(found, lambda clips: non_speech_faults([c.row.text for c in clips], [c.levels for c in clips]))
    if not keep_clipped:
        found = _cleaned(found, lambda clips: clipping_faults([clip.levels for clip in clips]))

    clips, rejected = [], []
    first_lines: dict[object, int] = {}
    for row, clip in zip(rows, found, strict=True):
        if isinstance(clip, Fault):
            rejected.append(replace(row, fault=clip))
        elif line := first_lines.get(span := (clip.path, clip.start, clip.end)):
            rejected.append(row.rejected("duplicate", f"line {line} has the same audio"))
        elif row.id and (line := first_lines.get(row.id)):
            rejected.append(row.rejected("duplicate", f"line {line} has the same id"))
        else:
            first_lines[span] = first_lines[row.id] = row.line
            clips.append(clip)
    ids = cut_ids([clip.row.id for clip in clips], [clip.path for clip in clips])
    return list(map(_cut, ids, clips)), rejected


def _cleaned(found: list[_Clip | Fault], judge: Callable[[list[_Clip]], list[Fault | None]]) -> list[_Clip | Fault]:
    """Replaces each clip in which `judge` finds a fault with that fault, and records where it can be heard."""
    clips = {index: clip for index, clip in enumerate(found) if isinstance(clip, _Clip)}
    checked = list(found)
    for (index, clip), fault in zip(clips.items(), judge(list(clips.values())), strict=True):
        if fault and not clip.row.is_kept:
            rate = clip.audio.sample_rate
            checked[index] = replace(fault, excerpt=Excerpt(clip.path, clip.start / rate, clip.end / rate))
    return checked


def _check_row(row: Row) -> Fault | None:
    if row.fault:
        return row.fault
    if not row.audio:
        return Fault("no audio named")
    if not row.text:
        return Fault("empty transcript")
    if len(row.text) > MAX_TEXT_CHARS:
        return Fault("transcript too long", f"the limit is {MAX_TEXT_CHARS:,} characters")
    if not 0 <= row.start_s < math.inf or not (row.end_s is None or row.start_s < row.end_s < math.inf):
        return Fault("bad segment times", f"from {row.start_s} to {row.end_s} s")
    return None


def _decode_all(paths: list[Path]) -> dict[Path, Decoded | Fault]:
    decoded, num_jobs = {}, min(16, os.cpu_count() or 1)
    with (
        job_pool(num_jobs, forked=True) if len(paths) >= _FILES_FOR_PROCESSES else ThreadPoolExecutor(num_jobs) as pool,
        progress_bar(len(paths), "files", "Decoding") as progress,
    ):
        for start in range(0, len(paths), 1024):  # a million waiting futures would take gigabytes
            batch = paths[start : start + 1024]
            for path, audio in zip(batch, pool.map(decode, batch, chunksize=16), strict=True):
                decoded[path] = audio
                progress.update()
    return decoded


def _clip(row: Row, path: Path, audio: Decoded | Fault, has_own_file: bool) -> _Clip | Fault:
    if isinstance(audio, Fault):
        return audio
    duration_s = audio.duration_s
    start_s, end_s = row.start_s, duration_s if row.end_s is None else row.end_s
    if audio.shortfall and (row.end_s is None or end_s > duration_s):
        return Fault("truncated audio", audio.shortfall, Excerpt(path, min(start_s, duration_s), duration_s))
    if has_own_file and end_s > duration_s and abs(end_s - start_s - duration_s) <= min(MAX_OVERSHOOT_S, start_s / 2):
        start_s, end_s = 0, duration_s  # the file was cut out already, and the times say where it came from
    start, end = (round(min(time_s, duration_s) * audio.sample_rate) for time_s in (start_s, end_s))
    if start >= end or end_s > duration_s + MAX_OVERSHOOT_S:
        return Fault("bad segment times", f"from {start_s:g} to {end_s:g} s, in a recording of {duration_s:g} s")
    levels = levels_between(audio.windows, start, end, audio.sample_rate)
    if levels.is_silent:
        return Fault("silent audio", "or its channels cancel out" if audio.num_channels > 1 else "")
    return _Clip(row, path, audio, start, end, levels)


def _cut(cut_id: str, clip: _Clip) -> Cut:
    audio, rate = clip.audio, clip.audio.sample_rate
    source = AudioSource(type="file", channels=list(range(audio.num_channels)), source=str(clip.path))
    cut = Recording(cut_id, [source], rate, audio.num_samples, audio.num_samples / rate).to_cut()
    cut.start, cut.duration = clip.start / rate, (clip.end - clip.start) / rate
    cut.supervisions = [
        SupervisionSegment(cut_id, cut_id, 0.0, cut.duration, cut.channel, text=clip.row.text, speaker=clip.row.speaker)
    ]
    cut.supervisions[0].language = clip.row.language
    marks = {MACHINE_MADE: clip.row.is_machine_made, KEPT: clip.row.is_kept}
    cut.supervisions[0].custom = {name: True for name, is_set in marks.items() if is_set} or None
    cut.custom = {"audio_crc32": audio.crc32}
    return cut
