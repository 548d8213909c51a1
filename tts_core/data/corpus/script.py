"""Rows from a recording script with a colon after each id, as the JSUT, JVS, ITA and ROHAN corpora have."""

import re
from pathlib import Path

from tts_core.data.corpus.rows import Row, has_audio_suffix, numbered_lines
from tts_core.text.words import HAN

# In a table, a colon may lie inside a path, a time or an id, which the real delimiter then follows.
_LINE = re.compile(
    r"([\w.-]+) ?[:：](?![\\/]|[\w:./-]*[\d_][A-Za-z0-9:./_-]*[,;](?! )|[\w./-]+\.\w{3,4}[,;])([^|\t]*)", re.ASCII
)
_READING = re.compile(r",[\u30a0-\u30ff、。？！?!「」\s]+$")
_FURIGANA = re.compile(rf"(?<=[{HAN}々])\([\u3041-\u30ff]+\)")
_LINES_JUDGED = 200


def parse_script(text: str, source: Path) -> list[Row]:
    """Returns no rows if the text has another layout. A reading in katakana after a transcript is dropped."""
    head = numbered_lines("\n".join(text.split("\n", _LINES_JUDGED)[:_LINES_JUDGED]))
    ids = [match[1] for _, line in head if (match := _LINE.fullmatch(line))]
    if 2 * sum(bool(re.search(r"[\d_]", name)) or has_audio_suffix(name) for name in ids) <= len(head):
        return []

    def row(number: int, line: str) -> Row:
        if not (match := _LINE.fullmatch(line)):
            return Row(source, number, text=line).rejected("no audio named", "write this row as id:text, like the rest")
        said, has_reading = _READING.subn("", match[2].strip())
        return Row(source, number, match[1], _FURIGANA.sub("", said) if has_reading else said)

    return [row(*each) for each in numbered_lines(text)]
