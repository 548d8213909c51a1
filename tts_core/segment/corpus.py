"""Replacing the long recordings of a corpus with their sentences. The slow steps are kept, so that a rerun resumes."""

import gzip
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tts_core.audio.sound import UnreadableAudio
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path, remove_partials
from tts_core.data.corpus.ids import cut_ids
from tts_core.data.corpus.rows import Fault, Row
from tts_core.data.jobs import make_files
from tts_core.evaluate.whisper_languages import whisper_code
from tts_core.runtime.devices import pick_device
from tts_core.runtime.progress import progress_bar, with_progress
from tts_core.runtime.transformers_models import model_digests
from tts_core.segment.config import MATCHING_ASR, WRITING_ASR, SegmentConfig
from tts_core.segment.cue_files import Cue
from tts_core.segment.hearing import batches_of, hear, without_fragments
from tts_core.segment.recording import Segmenter
from tts_core.segment.sources import Source
from tts_core.segment.speech import Span, Speech, blocks_of, find_phrases, voice_activity
from tts_core.segment.subtitles import read_subtitles

log = logging.getLogger(__name__)

_CACHE_VERSION = 1  # raise it when voice activity or recognition would give other results
_POOR_SHARE = 0.7
_Outcomes = Iterator[tuple[Source, list | Fault]]


def segment_sources(
    sources: Sequence[Source], config: SegmentConfig, encoding: str, cache: Path
) -> dict[Source, list[Row]]:
    """Returns the rows of each source: its cuts, and rejected rows for what is left out."""
    results: dict[Source, list[Row]] = {}

    def usable(outcomes: Iterable[tuple[Source, list | Fault]]) -> Iterator[tuple[Source, list]]:
        """Lists each bad file as rejected, since it must not stop the corpus."""
        for source, outcome in outcomes:
            if isinstance(outcome, Fault):
                results[source] = [replace(source.row, fault=outcome)]
                _report(source, results[source])
            else:
                yield source, outcome

    cues = dict(usable((source, _cues(source.subtitles, encoding)) for source in sources if source.subtitles))
    models = {
        source: (config.asr or _default_asr(source), source.row.language or config.language)
        for source in sources
        if not source.subtitles
    }
    codes = {(asr, language): _asr_language(language, asr, config) for asr, language in dict.fromkeys(models.values())}
    steps = _Steps(cache, config)
    activities = usable(steps.find_activity([source for source in sources if source not in results]))
    speech = {source: find_phrases(activity, _whole(source)) for source, activity in activities}
    heard: dict[Source, list[str]] = {}
    for (asr, language), code in codes.items():
        own = {source: speech[source] for source in speech if models.get(source) == (asr, language)}
        heard.update(usable(steps.recognize(own, asr, code)))
    remove_partials(cache)

    names = cut_ids([each.row.id for each in sources], [each.path for each in sources])
    for source, name in with_progress(zip(sources, names, strict=True), len(sources), "recordings", "Cutting"):
        if source in results:
            continue
        if source in heard:
            speech[source], heard[source] = without_fragments(speech[source], heard[source])
        segmenter = Segmenter(source, speech[source], source.row.language or config.language)
        if not speech[source].phrases:
            rows = [source.row.rejected("not speech", "the voice activity detector heard none")]
        elif source in cues:
            rows = segmenter.by_subtitles(cues[source])
        else:
            rows = segmenter.by_text(heard[source]) if source.has_words else segmenter.by_recognition(heard[source])
        _report(source, rows)
        results[source] = [replace(row, id=f"{name}-{round(100 * row.start_s):07d}") for row in rows]
    return results


def _whole(source: Source) -> Span:
    return Span(source.row.start_s, source.end_s)


def _cues(subtitles: Path, encoding: str) -> list[Cue] | Fault:
    try:
        return read_subtitles(subtitles, encoding)
    except UserError as error:
        return Fault("unreadable subtitles", str(error))


def _default_asr(source: Source) -> str:
    return MATCHING_ASR if source.has_words else WRITING_ASR


def _asr_language(language: str | None, asr: str, config: SegmentConfig) -> str | None:
    code = whisper_code(language) if language else None
    if language and not code and not config.asr:
        if asr == WRITING_ASR:
            raise UserError(f"Whisper cannot write {language}: bring a text, or name a model with --asr")
        log.warning("Whisper does not know %s, so little may be kept: name a model with --asr", language)
    return code


def _report(source: Source, rows: Sequence[Row]) -> None:
    kept = [row.end_s - row.start_s for row in rows if row.end_s and not row.fault]
    lost_s = sum(row.end_s - row.start_s for row in rows if row.end_s and row.fault and row.fault.excerpt)
    kept_s = sum(kept)
    if kept_s + lost_s > 60:
        log.info(
            "%s: %d cuts, %.1f minutes; %.1f minutes left out", source.row.audio, len(kept), kept_s / 60, lost_s / 60
        )
    if not kept_s + lost_s and (fault := rows[0].fault):
        log.warning("%s is left out: %s (%s)", source.row.audio, fault.cause, fault.detail)
    elif kept_s < _POOR_SHARE * (kept_s + lost_s):
        if source.subtitles:
            cure = f"Check the times in {source.subtitles.name}, or save its words as a .txt"
        elif source.has_words:
            cure = f"If the text is the right one, give --language, or a larger recogniser, such as --asr {WRITING_ASR}"
        else:
            cure = "Give --language, or a larger recogniser with --asr"
        log.warning("%s: much of it was left out. %s", source.row.audio, cure)


class _Steps:
    """Runs the two slow steps in pieces of a few minutes, and keeps each piece's result in a file."""

    def __init__(self, cache: Path, config: SegmentConfig) -> None:
        self._cache, self._config = cache, config

    def find_activity(self, sources: Sequence[Source]) -> _Outcomes:
        pieces = {source: [(block, block.duration_s) for block in blocks_of(_whole(source))] for source in sources}
        return self._run(voice_activity, pieces, [], "Finding pauses")

    def recognize(self, speech: dict[Source, Speech], asr: str, language: str | None) -> _Outcomes:
        pieces = {
            source: [(batch, batch[-1][-1].end_s - batch[0][0].start_s) for batch in batches_of(own)]
            for source, own in speech.items()
        }
        step = partial(hear, asr=asr, language=language, device=pick_device(self._config.device))
        model = model_digests(Path(asr)) if Path(asr).is_dir() else asr
        return self._run(step, pieces, [model, language], f"Recognising with {asr}")

    def _run(
        self,
        step: Callable[[Path, Any], list],
        pieces: dict[Source, list[tuple[Any, float]]],
        settings: list,
        title: str,
    ) -> _Outcomes:
        """Yields, for each source, the joined results of `step` on its pieces. Each piece comes with its duration."""
        tasks = [(_identity(source.path), piece) for source, own in pieces.items() for piece, _ in own]
        key = repr([_CACHE_VERSION, *settings])
        files = make_files(partial(_store, step), tasks, key, self._cache, self._config.num_jobs)
        durations_s = [round(duration_s) for own in pieces.values() for _, duration_s in own]
        with progress_bar(sum(durations_s), "s of audio", title) as bar:
            done = []
            for path, duration_s in zip(files, durations_s, strict=True):
                done.append(path)
                bar.update(duration_s)
        paths = iter(done)
        failed: list[Path] = []
        for source, own in pieces.items():
            stored = {path: json.loads(gzip.decompress(path.read_bytes())) for path in islice(paths, len(own))}
            reasons = {path: result for path, result in stored.items() if isinstance(result, str)}
            failed += reasons
            fault = Fault("unreadable audio", next(iter(reasons.values()))) if reasons else None
            yield source, fault or list(chain.from_iterable(stored.values()))
        for path in failed:  # a rerun tries again, as the disk may have been at fault
            path.unlink(missing_ok=True)


def _identity(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_size, status.st_mtime_ns


def _store(step: Callable[[Path, Any], list], task: tuple[tuple[Path, int, int], Any], target: Path) -> None:
    (path, _, _), piece = task
    try:
        result: list | str = step(path, piece)
    except UnreadableAudio as error:
        result = error.reason
    with atomic_path(target) as partial_path:
        partial_path.write_bytes(gzip.compress(json.dumps(result).encode()))
