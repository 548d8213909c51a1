"""Guessing the columns of a table that has no header, from the whole file."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.delimited import PUNCTUATION, Record
from tts_core.data.corpus.rows import has_audio_suffix

log = logging.getLogger(__name__)


def guess_columns(records: list[Record], delimiter: str, source: Path) -> tuple[dict[str, int], int]:
    """Returns the column indices of "audio", "text" and perhaps "speaker", and how many fields a row may have."""
    table = [values for record in records if len(values := record.values) > 1] or [["audio", "text"]]
    filled = Counter(index for values in table for index, value in enumerate(values) if value)
    files = Counter(index for values in table for index, value in enumerate(values) if has_audio_suffix(value))
    audio = min((index for index, count in files.items() if 2 * count > len(table)), default=min(filled))
    others = [index for index in sorted(filled) if index != audio] or [audio + 1]
    if audio > 0 and len(others) > 1 and _are_row_numbers([values[0] for values in table]):
        others.pop(0)

    columns, width = {"audio": audio, "text": others[0]}, max(audio, others[0]) + 1
    note = ""
    if len(others) > 1:
        first, second = others[:2]
        wide = [values for values in table if len(values) > second and values[second]]
        usual_width, num_usual = Counter(map(len, table)).most_common(1)[0]
        is_regular = 2 * num_usual > len(table)
        has_fourth = len(others) > 2 and 2 * filled[others[2]] >= len(table)
        # A few short fields after a delimiter may be fragments of transcripts. In that case, the column counts as
        # speakers only if its values repeat.
        must_recur = 2 * len(wide) < len(table) or (delimiter in PUNCTUATION and not _is_tidy(records, second))
        left, right = [values[first] for values in wide], [values[second] for values in wide]
        speaker = None if has_fourth else _speaker_side(left, right, must_recur)
        if (
            not has_fourth
            and 2 * len(wide) >= len(table)
            and 2 * sum(map(_is_normalised_form, left, right)) >= len(wide)
        ):
            width, note = max(audio, second) + 1, f"; column {second + 1} is its normalised form, and is not used"
        elif speaker is not None:
            columns.update(text=(second, first)[speaker], speaker=(first, second)[speaker])
            width = max(audio, second) + 1
        elif (usual_width > width and is_regular) or (delimiter not in PUNCTUATION and 2 * len(wide) >= len(table)):
            line = next(record.line for record in records if len(record.values) > second)
            example = delimiter.join(["audio", "text", "speaker"]).replace("\t", "<tab>")
            raise UserError(
                f"{source}, line {line}: cannot tell which column is the transcript and what the others are: "
                f"add a header line that names them in their order, such as {example}"
            )
    meaning = ", ".join(f"{role} from column {index + 1}" for role, index in columns.items())
    log.info("%s has no header: %s%s", source, meaning, note)
    return columns, width


def _are_row_numbers(values: list[str]) -> bool:
    return any(values == [str(start + index) for index in range(len(values))] for start in (0, 1))


def _is_tidy(records: list[Record], last: int) -> bool:
    """Returns whether every row ends at column `last`, with no space before it. Commas in prose would vary."""
    rows = [record for record in records if len(record.values) > 1]
    return all(len(row.values) == last + 1 and not row.cells[last].typed.startswith(" ") for row in rows)


def _is_normalised_form(raw: str, normalised: str) -> bool:
    """Returns whether most of the words of `raw` occur in `normalised`. Each Chinese character counts as a word."""
    before, after = (re.findall(r"[\u3400-\u9fff]|[^\W\d_]+", text.casefold()) for text in (raw, normalised))
    kept = (Counter(before) & Counter(after)).total()
    return raw == normalised or (2 * kept >= len(before) > 0 and 4 * kept > len(after) >= len(before))


def _speaker_side(left: list[str], right: list[str], must_recur: bool) -> int | None:
    """Returns 0 if `left` holds speakers and `right` transcripts, 1 for the reverse, and None if that is unclear."""
    sides = (left, right)
    named = [side for side in (0, 1) if _are_names(sides[side])]
    recurring = [side for side in named if _recur(sides[side]) and len(set(sides[side])) < len(set(sides[1 - side]))]
    if recurring:
        return recurring[0]
    return named[0] if len(named) == 1 and not must_recur and len(left) <= 20 else None


def _are_names(values: Sequence[str]) -> bool:
    """Returns whether nearly all values are at most a few words long, and are neither sentences nor measurements."""
    unlike = re.compile(r"[!?。！？，…\"]|\w{3}\.$|^\d+[.,]\d+$|[\u3040-\u9fff]{5}")
    names = sum(len(value) <= 128 and len(value.split()) <= 3 and not unlike.search(value) for value in values)
    return names >= 0.9 * len(values)


def _recur(values: Sequence[str]) -> bool:
    return len(set(values)) <= 0.75 * len(values)
