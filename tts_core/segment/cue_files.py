"""The syntax of SubRip and WebVTT files.

pysubs2 drops word times, takes a line with two of them for a cue's times, and a last line of digits for an index.
"""

import html
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from tts_core.base.encoding import read_joined_text
from tts_core.base.errors import UserError
from tts_core.segment.speech import Span

_TIME = r"(?:\d{1,9}:)?\d\d?:\d\d?[.,]\d{1,3}"
_TIMES = re.compile(rf"\s*({_TIME})[\s>→–—-]+({_TIME})(?![\d:])")
_BAD_TIMES = re.compile(r"\W*\d+[:.,]\d[\d:.,\s]*[–—-]+ ?>|.*-->\s*\d+:\d")
_OTHER_BLOCK = re.compile(r"(?m)\n[^\S\n]*\n(?:NOTE|STYLE|REGION|WEBVTT)(?!\S).*(?:\n.*\S.*)*")
_MARKUP = re.compile(
    rf"<(?P<time>{_TIME})>|<rt\b[^<>]*>[^<>]*|(?P<opening><[a-zA-Z][^<>]*>)|< ?/ ?[a-zA-Z][^<>]*>|\{{[^{{}}]*\}}"
)
# Converters leave SubStation's line break and hard space, which a Windows path may seem to hold.
_ESCAPE = re.compile(r"(\b[A-Za-z]:\\\S*)|\\[Nh]")


class Onset(NamedTuple):
    """The time at which the word at some position of a text begins."""

    position: int
    time_s: float


class Cue(NamedTuple):
    span: Span
    text: str
    line: int = 1
    onsets: tuple[Onset, ...] = ()
    highlight: int | None = None
    """Where the last styled part of the text begins, if only a part is styled."""


def parse_cues(path: Path, encoding: str) -> list[Cue]:
    """Returns the cues in the file's order, with their line breaks and without their markup."""
    text = read_joined_text(path, "utf-8-sig" if path.suffix.lower() == ".vtt" else encoding)  # as WebVTT demands
    is_vtt = text.lstrip().startswith("WEBVTT") or path.suffix.lower() == ".vtt"
    lines = text.split("\n")
    if not any(lines[1::2]):  # each line ended in CR CR LF
        lines = lines[::2]
    cure = f"Write times as {'00:01:02.500 --> 00:01:04.000'.replace('.', '.' if is_vtt else ',')}"
    times = {}
    for index, line in enumerate(lines):
        if match := _TIMES.match(line):
            times[index] = Span(*map(_seconds, match.groups()))
        elif _BAD_TIMES.match(line):
            raise UserError(f"{path}, line {index + 1}: cannot read the times {line.strip()[:40]!r}. {cure}")
    if not times:
        raise UserError(f"{path}: found no cues. {cure}")
    cues = []
    for first, end in pairwise([*times, len(lines)]):
        body = lines[first + 1 : end]
        payload = "\n".join(["", *(body if end == len(lines) else _without_next_name(body, is_vtt))])
        cues.append(_cue(times[first], _OTHER_BLOCK.sub("", payload) if is_vtt else payload, first + 1))
    return cues


def _without_next_name(body: list[str], is_vtt: bool) -> list[str]:
    """The line above a cue's times is its name if a blank line precedes it, or in SubRip, if it is a number."""
    follows_blank = len(body) > 1 and not body[-2].strip()
    is_number = bool(body) and body[-1].strip().isdecimal()
    return body[:-1] if follows_blank or (is_number and not is_vtt) else body


def _cue(span: Span, payload: str, line: int) -> Cue:
    payload = _ESCAPE.sub(lambda match: match[1] or ("\n" if match[0] == r"\N" else " "), payload).strip()
    text, done, onsets, highlight = "", 0, [], None
    for tag in _MARKUP.finditer(payload):
        text, done = text + html.unescape(payload[done : tag.start()]), tag.end()
        if tag["time"]:
            onsets.append(Onset(len(text), _seconds(tag["time"])))
        elif tag["opening"]:
            highlight = len(text)
    rest = html.unescape(payload[done:])
    is_partly_styled = not onsets and (highlight or rest)
    return Cue(span, text + rest, line, tuple(onsets), highlight if is_partly_styled else None)


def _seconds(time: str) -> float:
    parts = reversed(time.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**power for power, part in enumerate(parts)), 3)
