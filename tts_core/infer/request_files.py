"""Requests from a file: plain text, JSONL, the lists of Seed-TTS and LibriSpeech-PC, or a Lhotse cutset."""

import gzip
import heapq
import json
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tts_core.base.encoding import parse_json, read_joined_text
from tts_core.base.errors import UserError, first_line
from tts_core.data.manifests import any_transcript, read_cuts, speaker_of
from tts_core.infer.request import Request
from tts_core.text.markup.ssml import MAX_PITCH, RATE_RANGE

if TYPE_CHECKING:
    from lhotse.cut import Cut

MAX_REQUESTS = 1_000_000
MAX_BYTES = 2**30
PREFERRED_PROMPT_S = (3, 10)
MAX_PROMPT_S = 12

_SEED_TTS_COLUMNS = "id|prompt text|prompt wav|text[|reference wav]"
_ID_HEADING = re.compile(r"(?i)((prompt|ref|utt|file)[ _]?)?(id|utt|name)")
_AUDIO_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,3}$")
_JSON_TYPES: dict[str, tuple[type, ...]] = {
    "id": (str, int, float),
    "text": (str,),
    "prompt_audio": (str,),
    "prompt_text": (str,),
    "duration": (int, float),
    "reference_audio": (str,),
    "source_audio": (str,),
    "prompt_tokens": (list,),
    "speaker": (str, int),
    "speed": (int, float),
    "pitch": (int, float),
    "seed": (int,),
}
_KINDS = dict.fromkeys(("duration", "speed", "pitch"), "a number")
_KINDS |= {"seed": "a whole number", "prompt_tokens": "a list of whole numbers"}
_RANGES = {"speed": RATE_RANGE, "pitch": (-MAX_PITCH, MAX_PITCH)}


class _Line(NamedTuple):
    text: str
    place: str


def read_requests(path: Path, audio_dir: Path | None = None, encoding: str = "utf-8-sig") -> list[Request]:
    """Returns the requests in a file, whose suffix determines the format.

    Relative audio paths are resolved against `audio_dir`, which defaults to the file's folder.
    """
    _check_size(path)
    audio_dir = audio_dir or path.parent
    match path.suffix.lower():
        case ".gz":
            requests = _from_cutset(path)
        case ".jsonl" | ".ndjson" | ".json":
            lines = _read_lines(path, encoding)
            is_cutset = lines and str(_json_object(lines[0]).get("type")).endswith("Cut")
            requests = _from_cutset(path) if is_cutset else [_from_json(line, audio_dir) for line in lines]
        case ".lst":
            requests = _from_list(_read_lines(path, encoding), audio_dir)
        case ".csv" | ".tsv":
            raise UserError(f"{path}: tables are not read. Use JSONL, or name it .txt to speak each line whole")
        case _:
            lines = _read_lines(path, encoding)
            requests = [Request(f"{count:06d}", line.text.strip()) for count, line in enumerate(lines, 1)]
    if not requests:
        raise UserError(f"{path} is empty: it holds no requests")
    return requests


def _check_size(path: Path) -> None:
    if not path.is_file():
        raise UserError(f"{path} is not a file")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            file.seek(MAX_BYTES)
            if file.read(1):
                raise UserError(f"{path} holds over {MAX_BYTES >> 20} MiB: split it")
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {path}: {first_line(error)}") from error


def _limited(rows: Iterator[Any], path: Path) -> list[Any]:
    kept = list(islice(rows, MAX_REQUESTS + 1))
    if len(kept) > MAX_REQUESTS:
        raise UserError(f"{path} holds over {MAX_REQUESTS:,} requests: split it")
    return kept


def _read_lines(path: Path, encoding: str) -> list[_Line]:
    matches = re.finditer("(?m)^(.*)", read_joined_text(path, encoding))
    lines = (_Line(match[1], f"{path}, line {number}") for number, match in enumerate(matches, 1) if match[1].strip())
    return _limited(lines, path)


def _audio_path(name: str | None, audio_dir: Path) -> Path | None:
    return audio_dir / name.strip() if name and name.strip() else None


def _json_object(line: _Line) -> dict[str, Any]:
    """Returns the line's JSON object, with its keys in lower case."""
    try:
        row = parse_json(line.text)
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else first_line(error)
        raise UserError(f"{line.place}: expected one JSON object a line ({cause})") from error
    if not isinstance(row, dict):
        raise UserError(f"{line.place}: expected one JSON object a line")
    lowered = {key.strip().lower(): value for key, value in row.items()}
    if len(lowered) < len(row):
        raise UserError(f"{line.place}: two keys differ only in case: keep one")
    return lowered


def _from_json(line: _Line, audio_dir: Path) -> Request:
    row = _json_object(line)
    for key, value in row.items():
        if key not in _JSON_TYPES:
            raise UserError(f"{line.place}: unknown key {key[:40]!r}; the keys are {', '.join(_JSON_TYPES)}")
        items = value if isinstance(value, list) else []
        if (value is not None and type(value) not in _JSON_TYPES[key]) or any(type(item) is not int for item in items):
            kind = _KINDS.get(key, "a string")
            raise UserError(f"{line.place}: {key} must be {kind}, not {json.dumps(value, ensure_ascii=False)[:40]}")
    source_audio = _audio_path(row.get("source_audio"), audio_dir)
    for key in ("id",) if source_audio else ("id", "text"):
        if row.get(key) is None:
            raise UserError(f"{line.place}: {key} is missing")
    duration_s = row.get("duration")
    if duration_s is not None and not 0 < duration_s <= sys.float_info.max:
        raise UserError(f"{line.place}: duration must be a positive number of seconds")
    for key, (lowest, highest) in _RANGES.items():
        if row.get(key) is not None and not lowest <= row[key] <= highest:
            raise UserError(f"{line.place}: {key} must be from {lowest:g} to {highest:g}")
    if not isinstance(row["id"], str):  # as typed, since 1.10 and 1.1 are different names
        typed = json.loads(line.text, parse_float=str, parse_int=str, parse_constant=str)
        row["id"] = next(value for key, value in typed.items() if key.strip().lower() == "id")
    return Request(
        id=row["id"].strip(),
        text=(row.get("text") or "").strip(),
        prompt_audio=_audio_path(row.get("prompt_audio"), audio_dir),
        prompt_text=(row.get("prompt_text") or "").strip() or None,
        duration_s=None if duration_s is None else float(duration_s),
        reference_audio=_audio_path(row.get("reference_audio"), audio_dir),
        source_audio=source_audio,
        prompt_tokens=tuple(row["prompt_tokens"]) if row.get("prompt_tokens") else None,
        speaker=None if row.get("speaker") is None else str(row["speaker"]).strip() or None,
        speed=row.get("speed"),
        pitch=row.get("pitch"),
        seed=row.get("seed"),
    )


def _from_list(lines: Sequence[_Line], audio_dir: Path) -> list[Request]:
    lines = [line for line in lines if line.text.replace("|", "").strip()]
    if not lines:
        return []
    separator = max("|\t", key=lines[0].text.count)
    first = _cells(lines[0], separator)
    parse = _from_librispeech_pc if separator == "\t" and any(first[5:]) else _from_seed_tts
    has_header = _ID_HEADING.fullmatch(first[0]) and not any(map(_AUDIO_SUFFIX.search, first))
    return [parse(_cells(line, separator), line.place, audio_dir) for line in lines[bool(has_header) :]]


def _cells(line: _Line, separator: str) -> list[str]:
    """Splits a line into cells. Quotes count as text unless every cell is quoted.

    A CSV parser would fail, since the published lists hold quotes that never close.
    """
    cells = [cell.strip() for cell in line.text.split(separator)]
    if all(re.fullmatch('(".*")?', cell) for cell in cells):
        return [cell[1:-1].replace('""', '"') for cell in cells]
    return cells


def _from_seed_tts(cells: Sequence[str], place: str, audio_dir: Path) -> Request:
    if len(cells) < 4 or any(cells[5:]):
        raise UserError(
            f"{place}: found {len(cells)} column(s), not {_SEED_TTS_COLUMNS} "
            "or the six tab-separated ones of LibriSpeech-PC. If this is plain text, name it .txt"
        )
    name, prompt_text, prompt_audio, text, reference_audio = [*cells, ""][:5]
    if not name or not text:
        raise UserError(f"{place}: the {'text' if name else 'id'} is empty; the columns are {_SEED_TTS_COLUMNS}")
    for cell in (prompt_audio, reference_audio):
        if cell and not _AUDIO_SUFFIX.search(cell):
            raise UserError(f"{place}: {cell[:40]!r} is not an audio file's name; the columns are {_SEED_TTS_COLUMNS}")
    return Request(
        id=re.sub(r"(?i)\.wav$", "", name),
        text=text,
        prompt_audio=_audio_path(prompt_audio, audio_dir),
        prompt_text=prompt_text or None,
        reference_audio=_audio_path(reference_audio, audio_dir),
    )


def _from_librispeech_pc(cells: Sequence[str], place: str, audio_dir: Path) -> Request:
    def flac(name: str) -> Path:
        if not (match := re.fullmatch(r"(\d+)-(\d+)-\d+", name)):
            raise UserError(f"{place}: {name[:40]!r} is not a LibriSpeech id such as 1089-134686-0000")
        return audio_dir / match[1] / match[2] / f"{name}.flac"

    if len(cells) < 6 or any(cells[6:]):
        raise UserError(f"{place}: expected the six tab-separated columns of LibriSpeech-PC, but found {len(cells)}")
    prompt_id, _, prompt_text, name, _, text = cells[:6]  # using the target's duration would leak the ground truth
    return Request(name, text, flac(prompt_id), prompt_text, reference_audio=flac(name))


def _from_cutset(path: Path) -> list[Request]:
    cuts = _limited(iter(read_cuts(path)), path)
    speakers = defaultdict(list)
    for cut in cuts:
        if not isinstance(cut.duration, int | float) or not 0 <= cut.duration <= sys.float_info.max:
            raise UserError(f"{path}: the duration of cut {cut.id} is not a number of seconds")
        speakers[speaker_of(cut)].append(cut)
    prompts = {id(cut): prompt for own in speakers.values() for cut, prompt in zip(own, _prompts(own), strict=True)}
    return [_from_cut(cut, prompts[id(cut)]) for cut in cuts]


def _from_cut(cut: "Cut", prompt: "Cut | None") -> Request:
    return Request(
        id=str(cut.id),
        text=_transcript(cut),
        prompt_audio=prompt,
        prompt_text=None if prompt is None else _transcript(prompt),
        reference_audio=cut if cut.has_recording else None,
    )


def _transcript(cut: "Cut") -> str:
    return any_transcript(cut).strip()


def _prompts(cuts: Sequence["Cut"]) -> Iterator["Cut | None"]:
    """Yields, for each of one speaker's cuts, another cut as its prompt, or None if there is none.

    A prompt's transcript must cover all of its audio.
    """
    usable = [
        cut
        for cut in cuts
        if cut.has_recording and cut.duration <= MAX_PROMPT_S and len(cut.supervisions) == 1 and _transcript(cut)
    ]
    preferred = [cut for cut in usable if PREFERRED_PROMPT_S[0] <= cut.duration <= PREFERRED_PROMPT_S[1]]
    shortest = heapq.nsmallest(2, usable, key=lambda cut: cut.duration)
    for index, cut in enumerate(cuts):
        in_turn = [preferred[(index + step) % len(preferred)] for step in (0, 1)] if preferred else []
        yield next((other for other in (*in_turn, *shortest) if other is not cut), None)
