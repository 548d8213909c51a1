"""The inference loop that all models share."""

import json
import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from tts_core.audio.config import FormatName
from tts_core.audio.io import write_wav
from tts_core.audio.writing import AudioFile
from tts_core.base.errors import UserError, first_line
from tts_core.base.files import MAX_ID_BYTES, atomic_path, is_safe_name, write_text
from tts_core.data.manifests import language_of, speaker_of
from tts_core.infer.journal import RESULTS, Journal, Row
from tts_core.infer.request import Request, Result, Synthesizer
from tts_core.runtime.distributed import World
from tts_core.runtime.locks import folder_lock
from tts_core.runtime.progress import joint_progress

Synthesize = Callable[[Sequence[Request], Sequence[torch.Generator]], Sequence[Result]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class InferConfig:
    output_dir: Path
    batch_size: int = 8
    seed: int = 0
    save_arrays: bool = False
    sample_rate: int | None = None
    mu_law: bool = False
    source: Path | None = None
    """The file that lists the requests."""
    format: FormatName = "wav"

    def __post_init__(self) -> None:
        AudioFile(self.path_of("any"), self.sample_rate, self.mu_law)  # checks the settings

    def path_of(self, name: str) -> Path:
        return self.output_dir / f"{name}.{self.format}"

    @property
    def fingerprint(self) -> str:
        audio = f" {self.sample_rate} {self.mu_law}" if self.sample_rate or self.mu_law else ""
        return f"{self.seed} {self.save_arrays}{audio}"


@dataclass(frozen=True)
class Report:
    rows: list[Row]
    """One row per request, in the order of the requests."""
    num_made: int
    """The number of outputs that this run made. The others existed already, or failed."""
    real_time_factor: float | None

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] == "failed"]


def infer(synthesizer: Synthesizer, requests: Sequence[Request], config: InferConfig, world: World) -> Report:
    """Writes the audio of each request that lacks it, and results.jsonl. Ids dropped from the list lose theirs.

    A failed request does not stop the others.
    """
    _check(requests, config)
    with folder_lock(config.output_dir, "--output-dir", world):
        return _infer(synthesizer, requests, config, world)


def _infer(synthesizer: Synthesizer, requests: Sequence[Request], config: InferConfig, world: World) -> Report:
    mine = sorted(requests, key=synthesizer.cost, reverse=True)[world.rank :: world.size]
    results = config.output_dir / RESULTS
    with world.together():
        journal = Journal(
            config.output_dir, world.rank, f"{synthesizer.fingerprint} {config.fingerprint}", config.format
        )
        rows = {request.id: row for request in mine if (row := journal.finished(request))}
        todo = [request for request in mine if request.id not in rows]
        for request in todo:
            journal.check_free(request.id, [config.path_of(request.id).name])
    with world.together():
        if world.is_main:
            results.unlink(missing_ok=True)  # or a killed run's outputs would be scored as those of the run before
            journal.remove_partials()
            inputs = {path.resolve() for request in requests for path in request.audio_files()}
            journal.remove_dropped(config.source, {request.id for request in requests}, inputs)

    started, made_s = time.monotonic(), []
    with joint_progress(world, len(todo), "requests", "Speaking") as advance, world.together():
        for first in range(0, len(todo), config.batch_size):
            batch = todo[first : first + config.batch_size]
            for request, outcome in zip(batch, _attempt(synthesizer, batch, config.seed), strict=True):
                rows[request.id] = _store(request, outcome, config, journal)
                if isinstance(outcome, Result):
                    journal.record(request, rows[request.id])
                    made_s.append(outcome.duration_s)
            advance(len(batch))
    elapsed_s = time.monotonic() - started

    rows = {key: row for share in world.gather(rows) for key, row in share.items()}
    made_s = [duration for share in world.gather(made_s) for duration in share]
    in_order = [rows[each.id] for each in requests]
    report = Report(in_order, len(made_s), elapsed_s / sum(made_s) if made_s else None)
    with world.together():
        if world.is_main:
            lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in report.rows)
            write_text(results, "".join(lines))
    return report


def synthesize_batch(synthesizer: Synthesizer, requests: Sequence[Request], seed: int) -> Sequence[Result]:
    """Returns a result per request. Each depends on the seed and on the request, but not on its batch or rank."""
    seeded = [request.seeded(seed) for request in requests]
    return run_seeded(synthesizer, [request for request, _ in seeded], [own for _, own in seeded])


def run_seeded(synthesize: Synthesize, requests: Sequence[Request], seeds: Sequence[int]) -> Sequence[Result]:
    generators = [torch.Generator().manual_seed(seed) for seed in seeds]
    with torch.no_grad():
        results = synthesize(requests, generators)
    if not all(result.audio.isfinite().all() for result in results):
        raise UserError("the model gave NaN or infinite samples: try --dtype float32, or an earlier checkpoint")
    return results


def _attempt(synthesizer: Synthesizer, batch: Sequence[Request], seed: int) -> Sequence[Result | str]:
    """Returns a result or an error message for each request. A failed batch is retried one request at a time."""
    try:
        return synthesize_batch(synthesizer, batch, seed)
    except Exception as error:  # whatever it is, it should not cost the other requests their outputs
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {first_line(error)}"
    if len(batch) == 1:
        return [cause]
    return [outcome for request in batch for outcome in _attempt(synthesizer, [request], seed)]


def _store(request: Request, outcome: Result | str, config: InferConfig, journal: Journal) -> Row:
    output_dir, path = config.output_dir, config.path_of(request.id)
    row: Row = {"id": request.id, "text": request.text, **_labels(request, outcome)}
    if isinstance(outcome, str):
        log.warning("%s failed: %s", request.id, outcome)
        journal.replace(request.id, [])
        return {**row, "status": "failed", "duration": 0.0, "error": outcome}
    companions = {f"{name}/{request.id}.wav": audio for name, audio in outcome.companions.items()}
    arrays = {f"{name}/{request.id}.npy": array for name, array in outcome.arrays.items() if config.save_arrays}
    journal.replace(request.id, [path.name, *companions, *arrays])
    for name, audio in companions.items():
        write_wav(output_dir / name, audio, outcome.sample_rate)
    for name, array in arrays.items():
        with atomic_path(output_dir / name) as partial:
            np.save(partial, array.numpy(force=True))
    outcome.save(path, sample_rate=config.sample_rate, mu_law=config.mu_law)
    row.update(status=outcome.status, duration=round(outcome.duration_s, 3), companions=list(outcome.companions))
    row.update({} if config.format == "wav" else {"format": config.format})
    return {**row, "words": [word._asdict() for word in outcome.words]} if outcome.words else row


def _labels(request: Request, outcome: Result | str) -> Row:
    """Returns the speaker and the language by which the output is scored, as far as they are known."""
    speaker, language = (None, None) if request.cut is None else (speaker_of(request.cut), language_of(request.cut))
    speaker = (request.speaker if isinstance(outcome, str) else outcome.speaker) or speaker
    return {key: value for key, value in (("speaker", speaker), ("language", language)) if value}


def _check(requests: Sequence[Request], config: InferConfig) -> None:
    """Raises a UserError if a request would write outside the folder, over another output, or over an input."""
    seen: dict[str, int] = {}
    for number, request in enumerate(requests, start=1):
        if not is_safe_name(request.id):
            raise UserError(
                f"request {number} has the id {request.id[:80]!r}, which cannot be a file name: use at most "
                f'{MAX_ID_BYTES} bytes, no leading dot, and none of / \\ : * ? " < > |'
            )
        if (first := seen.setdefault(request.id.casefold(), number)) != number:  # some file systems ignore case
            raise UserError(f"requests {first} and {number} have the same id, {request.id!r}: rename one")
    folder, suffixes = config.output_dir.resolve(), (".wav", f".{config.format}")
    for path in {path for request in requests for path in request.audio_files()}:
        # Companions go into subfolders.
        if path.suffix.lower() in suffixes and path.stem.casefold() in seen and folder in path.resolve().parents[:2]:
            raise UserError(f"an output could overwrite the recording {path}: use another --output-dir")
