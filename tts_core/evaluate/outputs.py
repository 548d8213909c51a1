"""Reading the folder that the inference loop wrote."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tts_core.base.encoding import parse_json
from tts_core.base.errors import UserError
from tts_core.base.files import is_safe_name, read_text
from tts_core.evaluate.words import split_words
from tts_core.text.frontends.language_codes import standard_code
from tts_core.text.tokenizer import MAX_TEXT_CHARS

MAX_RESULTS_BYTES = 2**30
MAX_DURATION_S = 8 * 3600  # the longest text, in Chinese
_FORMATS = ("wav", "flac", "mp3", "opus", "ogg", "aac")  # raw samples do not say their rate
STATUSES = ("ok", "truncated", "failed")
REFERENCES = ("floor", "recording", "original", "griffin-lim")
"""The names of the reference audio that is scored like the output, for comparison. `recording` is the ground truth,
and `floor` is that recording passed through the same vocoder."""
TimedWords = Sequence[tuple[str, float]]
"""Words with the second at which each starts."""


@dataclass(frozen=True)
class Output:
    id: str
    text: str
    status: str
    error: str | None
    audio: Path | None
    """The synthesized file, or None if the request failed. One of that name would then be left over from another run,
    as is any companion file that results.jsonl does not list."""
    references: Mapping[str, Path]
    prompt: Path | None
    words: TimedWords = ()
    speaker: str | None = None
    language: str | None = None
    """The code of the text's own language. It overrides that of the command."""

    @property
    def has_words(self) -> bool:
        return bool(split_words(self.text))

    def files(self) -> list[Path]:
        """Returns the audio files that should contain the text: the output and its references."""
        return [path for path in (self.audio, *self.references.values()) if path]


def read_outputs(folder: Path) -> list[Output]:
    path = folder / "results.jsonl"
    if not path.is_file():
        raise UserError(f"{path} does not exist: score the --output-dir of tts-core synthesize")
    if path.stat().st_size > MAX_RESULTS_BYTES:
        raise UserError(f"{path} is over {MAX_RESULTS_BYTES >> 20} MiB: score it in parts")
    outputs: dict[str, Output] = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if line.strip():
            output = _parse(line, folder, f"{path}, line {number}")
            if outputs.setdefault(output.id, output) is not output:
                raise UserError(f"{path}, line {number}: the id {output.id!r} is used twice")
    if not outputs:
        raise UserError(f"{path} is empty: there is nothing to score")
    return list(outputs.values())


def _parse(line: str, folder: Path, place: str) -> Output:
    try:
        row = parse_json(line)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{place} is damaged: run the inference again") from error
    if not isinstance(row, dict) or not all(isinstance(row.get(key), str) for key in ("id", "text", "status")):
        raise UserError(f"{place}: expected an object with the strings id, text and status")
    if not is_safe_name(row["id"]):
        raise UserError(f"{place}: the id {row['id'][:80]!r} is not a safe file name")
    if row["status"] not in STATUSES:
        raise UserError(f"{place}: the status {row['status'][:80]!r} is not one of {', '.join(STATUSES)}")
    if len(row["text"]) > MAX_TEXT_CHARS and row["status"] != "failed":  # synthesis fails such a request
        raise UserError(f"{place}: the text is over {MAX_TEXT_CHARS:,} characters: make it several requests")
    companions = row.get("companions") or []
    if not isinstance(companions, list):
        raise UserError(f"{place}: companions must be a list of names")
    if (suffix := row.get("format") or "wav") not in _FORMATS:
        raise UserError(f"{place}: audio in the format {str(suffix)[:20]!r} cannot be scored: synthesize it as WAV")
    name = f"{row['id']}.wav"
    return Output(
        id=row["id"],
        text=row["text"],
        status=row["status"],
        error=str(row["error"]) if row.get("error") else None,
        audio=None if row["status"] == "failed" else folder / f"{row['id']}.{suffix}",
        references={kind: folder / kind / name for kind in REFERENCES if kind in companions},
        prompt=folder / "prompt" / name if "prompt" in companions else None,
        words=_timed_words(row),
        speaker=str(row["speaker"]) if row.get("speaker") else None,
        language=standard_code(str(row.get("language") or "")),  # Lhotse's own recipes store names, such as English
    )


def _timed_words(row: Mapping[str, Any]) -> TimedWords:
    """Timings only label the report's pictures, so a row without usable ones is still scored."""
    try:
        return [(str(word["text"]), float(word["start_s"])) for word in row["words"]]
    except (KeyError, TypeError, ValueError, OverflowError):
        return ()
