"""What the names in a table's header, or the keys of a JSON object, mean."""

import re
import unicodedata
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.tsv import without_guard
from tts_core.data.corpus.rows import Row

# The usual names of each column, best first, without case, spaces or punctuation.
_NAMES = {
    "audio": "audiofilepath audiopath audiofile audiofilename wavpath wavfile wavfilename filepath filename path "
    "audio wav file audioname wavname clip recording videopath videofile video",
    "id": "id uttid utteranceid utt cutid fileid audioid clipid key name",
    "text": "text transcript transcription sentence transcripts rawtext originaltext textoriginal txt utterance "
    "normalizedtext normalisedtext textnormalized normalizedtranscription caption content prompt",
    "speaker": "speaker speakerid speakername spk spkid clientid voice narrator",
    "language": "language languagecode langcode lang languageid locale",
}
_TIMES = {"start": "start begin onset offset", "end": "end stop offset", "duration": "duration dur length"}
_TIME_NAME = re.compile(
    r"(?:segment|seg|clip|audio|time|t)?(start|begin|onset|offset|end|stop|duration|dur|length)(?:time(?:stamp)?|offset)?"
    r"(?:in)?(?:s|secs?|seconds?|h*mmss|(?P<ms>ms|msecs?|millis|milliseconds?)|(?P<count>samples?|frames?))?"
)
_CLOCK = re.compile(r"(?:(?:(\d{1,9}):)?(\d{1,9}):)?(-?[\d.,]+(?:[eE][-+]?\d+)?) ?s?")
_TEXT_FILE = re.compile(r"(?i).*\.(txt|lab)")
_IDENTIFIER = re.compile(r"(?=.*\d)[A-Za-z0-9./-]*[A-Za-z0-9]|(?=.*_)\S+")
_ROWS_JUDGED = 200
_YES = ("yes", "y", "true", "1", "x")
MADE_BY = "made_by"
"""A column of the table of transcripts that tts-core segment writes, by which that table is known."""
CHECKSUM = "checksum"
"""The column of that table that shows whether a row's text has been corrected."""


def text_checksum(text: str) -> str:
    """Another form of an accent or a space is no correction. The x keeps a spreadsheet from seeing a number."""
    plain = " ".join(unicodedata.normalize("NFKC", text).split())
    return f"x{zlib.crc32(plain.encode(errors='replace')):08x}"


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=64)
def _plain_names(names: tuple[str, ...]) -> list[str]:
    return list(map(plain_name, names))


@lru_cache(maxsize=64)  # JSONL repeats its keys on every line
def named_columns(names: tuple[str, ...], skipped: frozenset[str] = frozenset()) -> Mapping[str, int]:
    """Returns the indices of "audio", "text", "id", "speaker", "language", "start", "end" and "duration" in `names`."""
    plain = ["" if name in skipped else plain_name(name) for name in names]
    columns = {}
    for role, usual in _NAMES.items():
        if best := next((name for name in usual.split() if name in plain), None):
            columns[role] = plain.index(best)
    if "id" in columns and ("audio" not in columns or plain[columns["audio"]].startswith("video")):
        columns["audio"] = columns.pop("id")  # and a video column then says where the clip came from
    elif "id" in columns and plain[columns["id"]] == "name":  # beside an audio column, "name" may well be the speaker's
        del columns["id"]

    times = [match[1] if (match := _TIME_NAME.fullmatch(name)) else "" for name in plain]
    for role, usual in _TIMES.items():
        # An offset is a start, except after an onset.
        fitting = (name for name in usual.split() if (role, name) != ("end", "offset") or "onset" in times)
        if best := next((name for name in fitting if name in times), None):
            columns[role] = times.index(best)
    if "start" not in columns:
        columns.pop("duration", None)  # which then only describes the file
    return columns


def false_text_columns(entries: Iterable[Mapping[str, object]], source: Path) -> frozenset[str]:
    """Returns the names that suggest a transcript, as "utterance" does, but head ids or the names of text files."""
    values: dict[str, list[str]] = {}
    for entry in islice(entries, _ROWS_JUDGED):
        for name, value in entry.items():
            if isinstance(value, str) and value and "text" in named_columns((name,)):
                values.setdefault(name, []).append(value)

    def is_false(name: str) -> bool:
        is_vague = plain_name(name) not in ("text", "transcript", "transcription")
        return all(_TEXT_FILE.fullmatch(each) or (is_vague and _IDENTIFIER.fullmatch(each)) for each in values[name])

    false = [name for name in values if is_false(name)]
    if not false or len(false) < len(values):
        return frozenset(false)
    if all(map(str.isdecimal, values[false[0]])):  # a corpus of spoken numbers
        return frozenset()
    raise UserError(
        f"{source}: {false[0]!r} holds ids or file names, such as {values[false[0]][0][:40]!r}: "
        "put the transcripts themselves under the name text"
    )


def named_row(source: Path, line: int, names: Sequence[str], values: Sequence[str], columns: Mapping[str, int]) -> Row:
    found = {role: value for role, index in columns.items() if index < len(values) and (value := values[index].strip())}
    is_machine_made = False
    if plain_name(MADE_BY) in (plain := _plain_names(tuple(names))):
        found = {role: without_guard(value) for role, value in found.items()}
        cells = dict(zip(plain, map(plain_name, values), strict=False))
        is_uncorrected = cells.get(CHECKSUM, "") in ("", text_checksum(found.get("text", "")))
        is_machine_made = cells.get(plain_name(MADE_BY)) == "machine" and is_uncorrected
    row = Row(source, line, found.get("audio", ""), found.get("text", ""), found.get("speaker"), found.get("id"))
    is_kept = "keep" in plain and plain_name(str(dict(zip(plain, values, strict=False)).get("keep"))) in _YES
    row = replace(row, is_machine_made=is_machine_made, language=found.get("language"), is_kept=is_kept)
    times = {}
    for role in (role for role in _TIMES if role in found):
        name = names[columns[role]]
        if (time_s := _seconds(found[role], name)) is None:
            cure = "give seconds or H:MM:SS.mmm, or rename the column to have it ignored"
            return row.rejected("bad segment times", f"{name!r} is {found[role][:40]!r}: {cure}")
        times[role] = time_s
    if not times:
        return row
    start_s = times.get("start", 0.0)
    if "end" in times:
        return replace(row, start_s=start_s, end_s=None if found["end"] == "-1" else times["end"])  # as in Kaldi
    return replace(row, start_s=start_s, end_s=start_s + times["duration"] if "duration" in times else None)


def _seconds(value: str, name: str) -> float | None:
    """Reads 1.5, 1,5, 0:01.5 or 00:00:01,500, or a number of milliseconds if the column's name says so."""
    unit, clock = _TIME_NAME.fullmatch(plain_name(name)), _CLOCK.fullmatch(value)
    if not unit or not clock or unit["count"] or (unit["ms"] and (clock[2] or "," in value)):
        return None
    try:
        number = float(clock[3].replace(",", "."))
    except ValueError:
        return None
    return number / 1000 if unit["ms"] else 3600 * int(clock[1] or 0) + 60 * int(clock[2] or 0) + number
