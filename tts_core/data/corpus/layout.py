"""The columns of a table without a header, if it has the layout of a known tool."""

import logging
import re
from collections import Counter
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.columns import named_columns
from tts_core.data.corpus.delimited import PUNCTUATION, Record
from tts_core.data.corpus.rows import has_audio_suffix

log = logging.getLogger(__name__)

_LANGUAGE = re.compile(r"[A-Za-z]{2,3}([-_]\w{2,8})?")
_NUMBER = re.compile(r"[\d.,:]+")
_NOT_A_NAME = re.compile(r"[!?。！？，…\"]|\w{3}\.$|^\d+[.,]\d+$|[\u3040-\u9fff]{5}|(\S+\s+){3}\S|.{129}")


def known_layout(records: list[Record], source: Path) -> tuple[str, ...]:
    """Returns the header that the table lacks, or asks for one."""
    rows = [record for record in records if len(record.values) > 1] or records
    table, first = [record.values for record in rows], rows[0]
    if "audio" in named_columns(tuple(table[0][:1])) and all(re.fullmatch(r"[\w ]{0,30}", name) for name in table[0]):
        raise UserError(f"{source}, line {first.line}: the header has no transcript column: name that column text")
    cells: dict[int, dict[int, str]] = {}  # by column and then by row, without the empty ones
    for number, values in enumerate(table):
        for index, value in enumerate(values):
            if value:
                cells.setdefault(index, {})[number] = value
    files = [index for index in cells if 2 * sum(map(has_audio_suffix, cells[index].values())) > len(table)]
    audio = min(files or cells)
    others = sorted(cells.keys() - {audio}) or [audio + 1]
    if others[0] < audio and others[1:] and all(value.isdecimal() for value in cells[others[0]].values()):
        others.pop(0)  # row numbers

    layout = _layout([cells.get(index, {}) for index in others], rows)
    roles = dict(zip(others, layout or _likely([list(cells[index].values()) for index in others]), strict=False))
    roles[audio] = "audio"
    names = tuple(roles.get(index, "other") for index in range(max(roles) + 1))
    if not layout:
        raise UserError(
            f"{source}, line {first.line}: cannot tell what the columns are: add a header line that names them in "
            f"their order, such as {first.delimiter.join(names).replace(chr(9), '<tab>')}"
        )
    log.info("%s has no header: %s", source, ", ".join(f"{roles[i]} from column {i + 1}" for i in sorted(roles)))
    return names


def _layout(columns: list[dict[int, str]], rows: list[Record]) -> tuple[str, ...] | None:
    """Returns the names of the columns other than the audio's, or None if they are in doubt."""
    if len(columns) == 1:
        return ("text",)
    usual = 1 + sum(2 * len(column) >= len(rows) for column in columns[1:])
    left, right = [columns[0].get(number, "") for number in columns[1]], list(columns[1].values())
    widths = Counter(len(row.values) for row in rows)
    may_be_prose = rows[0].delimiter in PUNCTUATION
    # What follows a stray delimiter may look like a name, but does not recur.
    must_recur = usual == 1 or (may_be_prose and (len(widths) > 1 or rows[0].cells[1].typed.startswith(" ")))
    if usual == 3 and _are_names(left) and all(map(_LANGUAGE.fullmatch, right)):
        return "speaker", "language", "text"  # GPT-SoVITS, MeloTTS
    if usual == 2 and 2 * sum(map(_is_normalised_form, left, right)) >= len(right):
        return "text", "the unused normalised form"  # LJSpeech, LibriTTS
    if usual <= 2 and _are_speakers(right, left, must_recur, is_last=True):
        return "text", "speaker"  # Coqui, StyleTTS 2
    if usual <= 2 and _are_speakers(left, right, must_recur, is_last=False):
        return "speaker", "text"  # VITS, Piper
    is_ragged = 2 * max(widths.values()) <= len(rows) and not all(map(_NUMBER.fullmatch, left))
    return ("text",) if usual == 1 or (may_be_prose and is_ragged) else None


def _likely(columns: list[list[str]]) -> list[str]:
    """Returns a guess at the columns' names, for the user to confirm."""
    numbers = [index for index, values in enumerate(columns) if all(map(_NUMBER.fullmatch, values))]
    words = [index for index in range(len(columns)) if index not in numbers] or [0]
    names = {next((index for index in words if not _are_names(columns[index])), words[0]): "text"}
    if named := [index for index in reversed(words) if index not in names and _are_names(columns[index])]:
        names[min(named, key=lambda index: len(set(columns[index])))] = "speaker"
    if len(numbers) == 2 and not names.keys() & numbers:
        times = [[(len(re.split("[.,]", value)[0]), value) for value in columns[index]] for index in numbers]
        names |= zip(numbers, ("start", "end" if all(map(tuple.__lt__, *times)) else "duration"), strict=True)
    return [names.get(index, "other") for index in range(len(columns))]


def _is_normalised_form(raw: str, normalised: str) -> bool:
    """Returns whether most of the words of `raw` occur in `normalised`. Each Chinese character counts as a word."""
    before, after = (re.findall(r"[\u3400-\u9fff]|[^\W\d_]+", text.casefold()) for text in (raw, normalised))
    kept = (Counter(before) & Counter(after)).total()
    return raw == normalised or (2 * kept >= len(before) > 0 and 4 * kept > len(after) >= len(before))


def _are_speakers(values: list[str], texts: list[str], must_recur: bool, is_last: bool) -> bool:
    recur = len(set(values)) <= 0.75 * len(values) and len(set(values)) < len(set(texts))
    if not _are_names(texts):
        return _are_names(values) and (recur or not must_recur)
    # Single words cannot be told from names: a corpus may have more speakers than words.
    are_phrases = 4 * sum(bool(re.search(r" [^\W\d]", text)) and not text.istitle() for text in texts) >= len(texts)
    return _are_names(values) and recur and (are_phrases or (is_last and len(set(values)) == 1))


def _are_names(values: list[str]) -> bool:
    """Returns whether nearly all values are at most a few words long, and are neither sentences nor measurements."""
    return 10 * sum(bool(_NOT_A_NAME.search(value[:129])) for value in values) <= len(values)
