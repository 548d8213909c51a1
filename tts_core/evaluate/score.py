"""Scoring a folder of outputs: ASR error rates, acoustic measures, fidelity to an original, and their summary."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import soundfile
import torch
from torch import Tensor

from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError
from tts_core.base.files import file_digest
from tts_core.evaluate.acoustics import AcousticMeter, Acoustics, similarity
from tts_core.evaluate.cache import AudioCache, open_cache
from tts_core.evaluate.error_rates import Comparison, ErrorRates, compare, summarize
from tts_core.evaluate.fidelity import Fidelity, fidelity, mean_fidelity
from tts_core.evaluate.measures import MEASURES, Measure
from tts_core.evaluate.outputs import MAX_DURATION_S, REFERENCES, STATUSES, Output
from tts_core.evaluate.recognizer import Recognizer
from tts_core.evaluate.significance import interval, pooled
from tts_core.evaluate.target_voice import TargetVoice, voice_for
from tts_core.runtime.progress import progress_bar, with_progress

Item = TypeVar("Item")

_FIRST_PROGRESS_S = 2
_ACOUSTIC_KEYS = ("quality", "pitch_spread", "speaker_similarity", "recording_similarity", "voice_similarity")
_KEYS_OF_PARTS = ("wer", "cer", "quality", "recording_similarity", "voice_similarity")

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
    acoustics: Mapping[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class OutputScore:
    output: Output
    file_score: FileScore
    references: Mapping[str, FileScore]
    voice: TargetVoice | None = None
    """The voice that the output was compared with."""

    @property
    def status(self) -> str:
        return "missing" if self.file_score.problem else self.output.status

    @property
    def error(self) -> str | None:
        return self.file_score.problem or self.output.error


def score_outputs(
    outputs: Sequence[Output],
    recognizer: Recognizer | None,
    meter: AcousticMeter,
    language: str | None = None,
    spell_digits: bool = False,
    use_cache: bool = False,
    voices: Sequence[TargetVoice] = (),
) -> list[OutputScore]:
    """Scores every output and its reference audio, in the output's own language or else in `language`.

    `recognizer` may be None if no text has words. The caches hold only the references, which seldom change.
    """
    use_cache = use_cache and any(output.references for output in outputs)
    measures = open_cache("measures", meter.fingerprint) if use_cache else None
    hypotheses: dict[Path, str] = {}
    problems: dict[Path, str] = {}
    if recognizer:
        languages = _grouped(outputs, lambda output: output.language)
        listeners = {code: recognizer.in_language(code) if code else recognizer for code in languages}
        for code, listener in listeners.items():
            transcripts = open_cache("transcripts", listener.fingerprint) if use_cache else None
            heard, unreadable = _recognize(languages[code], listener, transcripts)
            hypotheses, problems = hypotheses | heard, problems | unreadable

    def score_file(output: Output, path: Path | None, acoustics: Mapping[str, float | None]) -> FileScore:
        hypothesis, problem = (hypotheses.get(path, ""), problems.get(path)) if path else ("", None)
        code = output.language or language
        comparison = compare(output.text, hypothesis, code, spell_digits) if output.has_words else None
        fidelity_scores, unreadable = _fidelity(path, output.references.get("original"))
        return FileScore(hypothesis, comparison, fidelity_scores, problem or unreadable, acoustics)

    measured = [
        (_measured(output, meter, measures), meter.embed_prompt(output.prompt))
        for output in with_progress(outputs, len(outputs), "outputs", "Measuring")
    ]
    speakers = _grouped(zip(outputs, measured, strict=True), lambda pair: pair[0].speaker) if voices else {}
    targets = {
        name: voice_for(name, voices, (files["output"] for _, (files, _) in own)) for name, own in speakers.items()
    }
    embeddings = {name: voice.embedding for name, voice in targets.items()}
    scores = []
    for output, (files, prompt) in zip(outputs, measured, strict=True):
        acoustics = _acoustics(files, prompt, embeddings.get(output.speaker))
        references = {name: score_file(output, path, acoustics[name]) for name, path in output.references.items()}
        own = score_file(output, output.audio, acoustics["output"])
        scores.append(OutputScore(output, own, references, targets.get(output.speaker)))
    return scores


def summary(scores: Sequence[OutputScore]) -> dict[str, Any]:
    """Returns the corpus-level figures of score.json, with those of each speaker and language if there are several."""

    def parts(label_of: Callable[[OutputScore], str | None]) -> dict[str, Any]:
        groups = _grouped(scores, lambda score: label_of(score) or "not given")
        return {name: _summary(groups[name]) for name in sorted(groups, key=str) if name and len(groups) > 1}

    by_speaker, by_language = parts(lambda score: score.output.speaker), parts(lambda score: score.output.language)
    return {**_summary(scores), "by_speaker": by_speaker, "by_language": by_language}


def table(overview: Mapping[str, Any]) -> list[list[str]]:
    """Formats a `summary` as text cells: a row for each measure, and a column for the output and each reference."""
    columns = {"output": overview, **{name: overview[name] for name in (*REFERENCES, "speaker") if overview[name]}}
    rows = [
        [measure.title, *(measure.show(each.get(key), each["intervals"].get(key)) for each in columns.values())]
        for measure in MEASURES
        if overview.get(key := measure.key) is not None
    ]
    return [["", *columns], *rows, ["utterances", *(str(each["num_utterances"]) for each in columns.values())]]


def part_tables(overview: Mapping[str, Any]) -> list[list[list[str]]]:
    """Returns a table with a row for each speaker, and one for the languages, if there are several."""
    shown = [each for each in MEASURES if each.key in _KEYS_OF_PARTS and overview.get(each.key) is not None]
    truth = "original" if overview["original"] else "recording"

    def cell(measure: Measure, part: Mapping[str, Any]) -> str:
        beside = measure.show((part[truth] or {}).get(measure.key))
        return measure.show(part.get(measure.key)) + (f" ({truth} {beside})" if beside else "")

    return [
        [
            [kind, "utterances", *(each.title for each in shown)],
            *(
                [name, str(part["num_utterances"]), *(cell(each, part) for each in shown)]
                for name, part in parts.items()
            ),
        ]
        for kind in ("speaker", "language")
        if (parts := overview[f"by_{kind}"])
    ]


def details(score: OutputScore) -> dict[str, Any]:
    """Returns the entry of one utterance in score.json."""
    audio = score.output.audio
    return {
        "id": score.output.id,
        "text": score.output.text,
        "speaker": score.output.speaker,
        "language": score.output.language,
        "status": score.status,
        **file_details(score.file_score),
        "error": score.error,
        "audio_digest": file_digest(audio) if audio and not score.file_score.problem else None,
        **{name: file_details(score.references[name]) if name in score.references else None for name in REFERENCES},
    }


def file_details(file_score: FileScore) -> dict[str, Any]:
    names = ("wer", "cer", "word_errors", "num_words", "character_errors", "num_characters")
    numbers = {name: getattr(file_score.comparison, name, None) for name in names} | dict(file_score.acoustics)
    fidelity_scores = file_score.fidelity._asdict() if file_score.fidelity else {}
    return {"hypothesis": file_score.hypothesis, **numbers, **fidelity_scores, "error": file_score.problem}


def _grouped(items: Iterable[Item], label_of: Callable[[Item], str | None]) -> dict[str | None, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[label_of(item)].append(item)
    return dict(groups)


def _summary(scores: Sequence[OutputScore]) -> dict[str, Any]:
    references = {name: [each.references[name] for each in scores if name in each.references] for name in REFERENCES}
    voices = {score.voice.speaker: score.voice for score in scores if score.voice}
    counts = Counter(score.status for score in scores)
    return {
        **_row([score.file_score for score in scores]),
        **{name: _row(file_scores) if file_scores else None for name, file_scores in references.items()},
        "speaker": _speaker_row(list(voices.values())) if voices else None,
        "num_speaker_pairs": sum(each.file_score.acoustics["speaker_similarity"] is not None for each in scores),
        "counts": {status: counts[status] for status in (*STATUSES, "missing")},
    }


def _row(file_scores: Sequence[FileScore]) -> dict[str, Any]:
    comparisons = [each.comparison for each in file_scores if each.comparison]
    fidelities = [each.fidelity for each in file_scores if each.fidelity]
    rates = asdict(summarize(comparisons)) if comparisons else dict.fromkeys(each.name for each in fields(ErrorRates))
    entries = [file_details(each) for each in file_scores]
    terms = {measure.key: measure.terms(entries) for measure in MEASURES}
    return {
        **rates,
        "num_utterances": len(file_scores),
        **{key: float(pooled(terms[key])) if len(terms[key]) else None for key in _ACOUSTIC_KEYS},
        **(mean_fidelity(fidelities)._asdict() if fidelities else {}),
        "intervals": {key: interval(each) for key, each in terms.items() if len(each)},
    }


def _speaker_row(voices: Sequence[TargetVoice]) -> dict[str, Any]:
    entries = [entry for voice in voices for entry in voice.own_scores()]
    terms = {measure.key: measure.terms(entries) for measure in MEASURES if measure.key in entries[0]}
    return {
        "name": ", ".join(sorted(voice.speaker for voice in voices if voice.speaker)) or None,
        "digest": voices[0].digest,
        "num_utterances": len(entries),
        **{key: float(pooled(each)) if len(each) else None for key, each in terms.items()},
        "intervals": {key: interval(each) for key, each in terms.items() if len(each)},
    }


def _measured(output: Output, meter: AcousticMeter, cache: AudioCache | None) -> dict[str, Acoustics]:
    references = {name: meter.measure(path, cache) for name, path in output.references.items()}
    return references | {"output": meter.measure(output.audio)}


def _acoustics(
    measured: Mapping[str, Acoustics], prompt: list[float] | None, voice: list[float] | None
) -> dict[str, dict[str, float | None]]:
    """Returns the acoustic scores of an output and of each of its references, by name, given two embeddings."""
    truth = measured.get("recording") or measured.get("original") or Acoustics()
    return {
        name: {
            "quality": each.quality,
            "pitch_spread": each.pitch_spread,
            "speaker_similarity": similarity(each.embedding, prompt),
            "recording_similarity": None if each is truth else similarity(each.embedding, truth.embedding),
            # A reference may be among the recordings that the voice is known from, which would flatter it.
            "voice_similarity": similarity(each.embedding, voice) if name == "output" else None,
        }
        for name, each in measured.items()
    }


def _recognize(
    outputs: Sequence[Output], recognizer: Recognizer, cache: AudioCache | None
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
