"""Reading a folder that has been scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_core.base.encoding import parse_json
from tts_core.base.errors import UserError
from tts_core.base.files import file_digest, is_safe_name, read_text
from tts_core.evaluate.measures import MEASURES, Entry
from tts_core.evaluate.words import language_code

_NUMBER_KEYS = {key for each in MEASURES for key in (each.key, each.total, each.weight) if key}


@dataclass(frozen=True)
class Run:
    folder: Path
    settings: Mapping[str, Any]
    utterances: Mapping[tuple[str, str], Entry]
    """The entries of score.json, by their id and text."""

    @property
    def name(self) -> str:
        return str(self.folder)


def read_run(folder: Path) -> Run:
    path = folder / "score.json"
    if not path.is_file():
        raise UserError(f"{path} does not exist: run tts-core score on {folder} first")
    try:
        content = parse_json(read_text(path))
        settings = content["settings"] | {
            key: content[key] for key in ("quality_model", "speaker_model") if key in content
        }
        if speaker := content.get("speaker"):  # the recordings matter, and not their path
            settings["recordings"] = speaker["digest"], speaker["name"]
        if settings["language"]:
            settings["language"] = language_code(settings["language"])
        utterances = {(each["id"], each["text"]): _checked(each) for each in content["utterances"]}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"{path} is damaged: run tts-core score on {folder} again") from error
    for entry in utterances.values():
        audio = folder / f"{entry['id']}.wav"
        if entry.get("audio_digest") and audio.is_file() and file_digest(audio) != entry["audio_digest"]:
            raise UserError(f"{audio} has changed since it was scored: run tts-core score on {folder} again")
    return Run(folder, settings, utterances)


def _checked(entry: Entry) -> Entry:
    if not is_safe_name(entry["id"]):
        raise ValueError("the id is no file name")
    for scores in (entry, entry.get("recording") or {}, entry.get("original") or {}):
        if not all(isinstance(scores.get(key), int | float | None) for key in _NUMBER_KEYS):
            raise TypeError("a score is no number")
        if any(each.weight and each.covers(scores) and scores[each.weight] is None for each in MEASURES):
            raise TypeError("a count of errors has no length")
    return entry
