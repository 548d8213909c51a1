"""Scoring a folder of outputs: ASR error rates, fidelity to the original where there is one, and their summary."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import soundfile
import torch
from torch import Tensor

from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError
from tts_core.base.progress import progress_bar, with_progress
from tts_core.evaluate.error_rates import Comparison, ErrorRates, compare, summarize
from tts_core.evaluate.fidelity import Fidelity, fidelity, mean_fidelity
from tts_core.evaluate.outputs import MAX_DURATION_S, REFERENCES, STATUSES, Output
from tts_core.evaluate.recognizer import Recognizer
from tts_core.evaluate.speaker import SpeakerModel
from tts_core.evaluate.transcripts import TranscriptCache

_FIRST_PROGRESS_S = 2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FileScore:
    """The ASR hypothesis and the scores of one audio file."""

    hypothesis: str = ""
    comparison: Comparison | None = None
    """The errors against the reference text, or None for a resynthesis that has no transcript."""
    fidelity: Fidelity | None = None
    problem: str | None = None
    """Why the file could not be read."""


@dataclass(frozen=True)
class OutputScore:
    output: Output
    file_score: FileScore
    references: Mapping[str, FileScore]
    speaker_similarity: float | None

    @property
    def status(self) -> str:
        return "missing" if self.file_score.problem else self.output.status

    @property
    def error(self) -> str | None:
        return self.file_score.problem or self.output.error


def score_outputs(
    outputs: Sequence[Output],
    recognizer: Recognizer | None,
    speaker_model: SpeakerModel | None = None,
    language: str | None = None,
    spell_digits: bool = False,
    cache: TranscriptCache | None = None,
) -> list[OutputScore]:
    """Scores every output and its reference recordings.

    `recognizer` may be None if no text has words. `cache` is used only for the references, which seldom change.
    """
    hypotheses, problems = _recognize(outputs, recognizer, cache) if recognizer else ({}, {})

    def score_file(output: Output, path: Path | None) -> FileScore:
        hypothesis, problem = (hypotheses.get(path, ""), problems.get(path)) if path else ("", None)
        comparison = compare(output.text, hypothesis, language, spell_digits) if output.has_words else None
        fidelity_scores, unreadable = _fidelity(path, output.references.get("original"))
        return FileScore(hypothesis, comparison, fidelity_scores, problem or unreadable)

    scores = []
    for output in with_progress(outputs, len(outputs), "outputs", "Comparing"):
        file_score = score_file(output, output.audio)
        references = {name: score_file(output, path) for name, path in output.references.items()}
        similarity = _similarity(output, speaker_model) if speaker_model and not file_score.problem else None
        scores.append(OutputScore(output, file_score, references, similarity))
    return scores


def summary(scores: Sequence[OutputScore]) -> dict[str, Any]:
    """Returns the corpus-level figures of score.json."""
    references = {name: [each.references[name] for each in scores if name in each.references] for name in REFERENCES}
    similarities = [score.speaker_similarity for score in scores if score.speaker_similarity is not None]
    counts = Counter(score.status for score in scores)
    return {
        **_row([score.file_score for score in scores]),
        **{name: _row(file_scores) if file_scores else None for name, file_scores in references.items()},
        "speaker_similarity": fmean(similarities) if similarities else None,
        "num_speaker_pairs": len(similarities),
        "counts": {status: counts[status] for status in (*STATUSES, "missing")},
    }


def table(overview: Mapping[str, Any]) -> list[list[str]]:
    """Formats a `summary` as rows of text cells: the headings, the output, then the references."""
    columns = {"wer": "WER", "cer": "CER", "mean_wer": "mean WER", "mean_cer": "mean CER"}
    styles = dict.fromkeys(columns, ".2%") | {"pesq": ".2f", "stoi": ".3f", "mel_distance": ".3f"}
    columns |= {"pesq": "PESQ", "stoi": "STOI", "mel_distance": "mel distance", "num_utterances": "utterances"}
    keys = [key for key in columns if overview.get(key) is not None]
    rows = {"output": overview, **{name: overview[name] for name in REFERENCES if overview[name]}}
    return [["", *(columns[key] for key in keys)]] + [
        [name, *("" if row.get(key) is None else format(row[key], styles.get(key, "")) for key in keys)]
        for name, row in rows.items()
    ]


def details(score: OutputScore) -> dict[str, Any]:
    """Returns the entry of one utterance in score.json."""
    return {
        "id": score.output.id,
        "text": score.output.text,
        "status": score.status,
        **_file_details(score.file_score),
        "error": score.error,
        **{name: _file_details(score.references[name]) if name in score.references else None for name in REFERENCES},
        "speaker_similarity": score.speaker_similarity,
    }


def _row(file_scores: Sequence[FileScore]) -> dict[str, Any]:
    comparisons = [each.comparison for each in file_scores if each.comparison]
    fidelities = [each.fidelity for each in file_scores if each.fidelity]
    rates = asdict(summarize(comparisons)) if comparisons else dict.fromkeys(field.name for field in fields(ErrorRates))
    return {**rates, "num_utterances": len(file_scores), **(mean_fidelity(fidelities)._asdict() if fidelities else {})}


def _file_details(file_score: FileScore) -> dict[str, Any]:
    names = ("wer", "cer", "word_errors", "num_words", "character_errors", "num_characters")
    numbers = {name: getattr(file_score.comparison, name, None) for name in names}
    fidelity_scores = file_score.fidelity._asdict() if file_score.fidelity else {}
    return {"hypothesis": file_score.hypothesis, **numbers, **fidelity_scores, "error": file_score.problem}


def _recognize(
    outputs: Sequence[Output], recognizer: Recognizer, cache: TranscriptCache | None
) -> tuple[dict[Path, str], dict[Path, str]]:
    """Returns the ASR hypothesis of each readable file, and the error message of each unreadable one."""
    # Sort by length, since a batch decodes until its longest text ends.
    outputs = sorted((output for output in outputs if output.has_words), key=lambda output: -len(output.text))
    paths = [path for output in outputs for path in output.files()]
    references = {path for output in outputs for path in output.references.values()}
    hypotheses: dict[Path, str] = {}
    problems: dict[Path, str] = {}
    known: dict[Path, str] = {}

    def files_to_recognize() -> Iterator[tuple[Path, Tensor]]:
        for path in paths:
            try:
                audio = read_audio(path, recognizer.sample_rate, MAX_DURATION_S)
            except UserError as error:
                log.warning("%s; it counts as all errors", error)
                problems[path] = str(error)
                progress.update()
                continue
            if cache and path in references and (text := cache.get(audio)) is not None:
                known[path] = text
                progress.update()
            else:
                yield path, audio

    log.info("Recognising %d files", len(paths))
    with progress_bar(len(paths), "files", "Recognising", first_line_s=_FIRST_PROGRESS_S) as progress:
        waiting = files_to_recognize()
        while batch := dict(islice(waiting, recognizer.batch_size)):
            transcripts = recognizer.transcribe(list(batch.values()), recognizer.sample_rate, progress.update)
            for (path, audio), text in zip(batch.items(), transcripts, strict=True):
                hypotheses[path] = text
                if cache and path in references:
                    cache.put(audio, text)
    if cache and known:
        log.info("%d of them were recognised before, and came from %s", len(known), cache.folder)
    return hypotheses | known, problems


def _fidelity(path: Path | None, original_path: Path | None) -> tuple[Fidelity | None, str | None]:
    """Returns the fidelity scores, and an error message if the file is unreadable. Such a file is scored as silence."""
    if original_path is None:
        return None, None
    try:
        rate = soundfile.info(original_path).samplerate
        original = read_audio(original_path, rate, MAX_DURATION_S)
    except (UserError, soundfile.LibsndfileError) as error:
        raise UserError(f"cannot read the original, {original_path}: run the inference again") from error
    try:
        copy, problem = read_audio(path, rate, MAX_DURATION_S) if path else torch.zeros(0), None
    except UserError as error:
        copy, problem = torch.zeros(0), str(error)
    return fidelity(original, copy, rate), problem


def _similarity(output: Output, model: SpeakerModel) -> float | None:
    if not output.audio or not output.prompt:
        return None
    try:
        audio, prompt = (read_audio(path, model.sample_rate, MAX_DURATION_S) for path in (output.audio, output.prompt))
    except UserError as error:
        log.warning("%s; it is left out of the speaker similarity", error)
        return None
    return model.similarity(audio, prompt)
