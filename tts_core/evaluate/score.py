"""Recognise every output of a folder, and sum up the errors."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from torch import Tensor
from tqdm import tqdm

from tts_core.audio.io import read_audio
from tts_core.errors import UserError
from tts_core.evaluate.error_rates import Comparison, compare, summarize
from tts_core.evaluate.outputs import MAX_DURATION_S, STATUSES, Output
from tts_core.evaluate.recognizer import Recognizer
from tts_core.evaluate.speaker import SpeakerModel

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hearing:
    """What the recogniser made of one file."""

    hypothesis: str
    comparison: Comparison
    problem: str | None = None
    """Why the file could not be read."""


@dataclass(frozen=True)
class Scored:
    output: Output
    hearing: Hearing
    floor: Hearing | None
    speaker_similarity: float | None

    @property
    def status(self) -> str:
        return "missing" if self.hearing.problem else self.output.status

    @property
    def error(self) -> str | None:
        return self.hearing.problem or self.output.error


def score_outputs(
    outputs: Sequence[Output],
    recognizer: Recognizer,
    speaker_model: SpeakerModel | None = None,
    language: str | None = None,
    spell_digits: bool = False,
) -> list[Scored]:
    texts = {path: output.text for output in outputs for path in (output.audio, output.floor) if path}
    hearings = _hear(texts, recognizer, language, spell_digits)
    scores = []
    for output in tqdm(outputs, desc="comparing voices", unit="file", disable=None if speaker_model else True):
        if output.audio:
            hearing = hearings[output.audio]
        else:
            hearing = Hearing("", compare(output.text, "", language, spell_digits))
        similarity = _similarity(output, speaker_model) if speaker_model and not hearing.problem else None
        scores.append(Scored(output, hearing, hearings[output.floor] if output.floor else None, similarity))
    return scores


def summary(scores: Sequence[Scored]) -> dict[str, Any]:
    """The top of score.json."""
    floors = [score.floor.comparison for score in scores if score.floor]
    similarities = [score.speaker_similarity for score in scores if score.speaker_similarity is not None]
    counts = Counter(score.status for score in scores)
    return {
        **asdict(summarize([score.hearing.comparison for score in scores])),
        "floor": asdict(summarize(floors)) if floors else None,
        "speaker_similarity": fmean(similarities) if similarities else None,
        "num_speaker_pairs": len(similarities),
        "counts": {status: counts[status] for status in (*STATUSES, "missing")},
    }


def details(score: Scored) -> dict[str, Any]:
    """One utterance of score.json."""
    return {
        "id": score.output.id,
        "text": score.output.text,
        "status": score.status,
        **_hearing_details(score.hearing),
        "error": score.error,
        "floor": _hearing_details(score.floor) if score.floor else None,
        "speaker_similarity": score.speaker_similarity,
    }


def _hearing_details(hearing: Hearing) -> dict[str, Any]:
    names = ("wer", "cer", "word_errors", "num_words", "character_errors", "num_characters")
    numbers = {name: getattr(hearing.comparison, name) for name in names}
    return {"hypothesis": hearing.hypothesis, **numbers, "error": hearing.problem}


def _hear(
    texts: Mapping[Path, str], recognizer: Recognizer, language: str | None, spell_digits: bool
) -> dict[Path, Hearing]:
    paths = sorted(texts, key=lambda path: -len(texts[path]))  # a batch decodes until its longest text ends
    log.info("recognising %d files", len(paths))
    hearings = {}
    with tqdm(total=len(paths), desc="recognising", unit="file", disable=None) as progress:
        for start in range(0, len(paths), recognizer.batch_size):
            batch = paths[start : start + recognizer.batch_size]
            audios: dict[Path, Tensor] = {}
            for path in batch:
                try:
                    audios[path] = read_audio(path, recognizer.sample_rate, MAX_DURATION_S)
                except UserError as error:
                    log.warning("%s; it counts as all errors", error)
                    hearings[path] = Hearing("", compare(texts[path], "", language, spell_digits), str(error))
            hypotheses = recognizer.transcribe(list(audios.values()), recognizer.sample_rate)
            for path, hypothesis in zip(audios, hypotheses, strict=True):
                hearings[path] = Hearing(hypothesis, compare(texts[path], hypothesis, language, spell_digits))
            progress.update(len(batch))
    return hearings


def _similarity(output: Output, model: SpeakerModel) -> float | None:
    if not output.audio or not output.prompt:
        return None
    try:
        audio, prompt = (read_audio(path, model.sample_rate, MAX_DURATION_S) for path in (output.audio, output.prompt))
    except UserError as error:
        log.warning("%s; it is left out of the speaker similarity", error)
        return None
    return model.similarity(audio, prompt)
