"""Taking from the transcripts of short clips what nobody said: speakers' labels, notes on sounds, and time stamps.

No recogniser has heard these clips, so what might be spoken is judged by how the rest of the corpus is written.
"""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tts_core.data.corpus.rows import Row
from tts_core.text.words import is_spoken

log = logging.getLogger(__name__)

TIME = r"\d{1,3}(?::\d\d){1,2}(?:[.,]\d{1,3})?"
_TIMES = rf"{TIME}(?: *[–-]+>? *{TIME})?"
STAMP = re.compile(rf"(?m)[\[(<]{_TIMES}[])>]|#\d\d:\d\d:\d\d-\d#|^[ \t]*{_TIMES}[ \t]*$")
LEADING_TIME = re.compile(rf"(?m)^[ \t]*{_TIMES}(?:[ \t]+[–|-]|:)?(?=[ \t])")
NAME = r"[^\W\d_][\w.'’-]*(?: [\w.'’#-]+){0,3}"

_NO_TIME_OF_DAY = re.compile(r"-->|:\d\d[:.,]\d|^\s*00?:")
_LABEL = re.compile(
    rf"(?m)^[ \t>]*(?:[\[(]?{_TIMES}[])]?[ \t]+)?(?:[–-] ?)?\**(?P<name>{NAME})\**(?: *\([^()\d\n]*\))?"
    rf"(?:[ \t]+(?P<time>[\[(]?{TIME}[])]?):?[ \t]*$(?=\n)|(?:[ \t]+\[{TIME}\])?[ \t]*\**(?::\**(?!\S)|：))"
)
_ROLE = re.compile(r"(?i)(?:speaker|spk|voice|person|s)[ _#-]?(?:\d+|[a-z]\b)|speaker|interview(?:er|ee)|narrator")
_SOUND = (
    r"laugh|chuckl|giggl|cough|sigh|breath|inhal|exhal|sniff|gasp|groan|whisper|clears? |pause|silence|music|applause"
    r"|noise|inaudible|unintelligible|crosstalk"
)
# A reader does say an aside in round brackets, and a word between asterisks.
_NOTE = re.compile(
    r"(?im)(?:\[[^][]{0,300}\]|【[^【】]{0,300}】|<[^\W\d][\w ]{0,30}>)(?::(?!\S))?|[♪♫]|>>+"
    rf"|[(（](?:\w+ )?(?:{_SOUND})\w*(?: \w+)?[)）]|\*(?:{_SOUND})\w*(?: \w+)?\*"
    r"|^ *[(（][^()（）.,!?\n]{1,40}[)）](?![.,!?])"
)
_NEARLY_ALL, _MANY = 0.8, 0.05
_RECURRING = 3


def without_annotations(rows: Sequence[Row]) -> list[Row]:
    """A transcript that has nothing else stays as it is, so that it is rejected for what it is."""
    texts = _without_times(_without_labels(rows))
    spoken = []
    for row, text in zip(rows, (_NOTE.sub(" ", text) for text in texts), strict=True):
        tidy = re.sub(r" (?=[,.](?!\w))", "", " ".join(text.split()))
        spoken.append(replace(row, text=tidy) if text != row.text and is_spoken(text) else row)
    if changed := [(old, new) for old, new in zip(rows, spoken, strict=True) if old is not new]:
        old, new = changed[0]
        log.info(
            "Speakers' labels, notes or time stamps were taken from %d transcripts, such as %s, which became %r. "
            "--keep-non-speech True keeps them",
            len(changed),
            old.source.name,
            new.text[:60],
        )
    return spoken


def _without_times(texts: Sequence[str]) -> list[str]:
    """A sentence may begin with a time of day, but hardly every sentence does."""
    texts = [re.sub(rf"\A\d+\s*\n(?={TIME} *-->)", "", text) for text in texts]  # a cue's number
    is_habit = _is_habit([bool(LEADING_TIME.match(text)) for text in texts if text])

    def leading(time: re.Match[str]) -> str:
        return "" if is_habit or _NO_TIME_OF_DAY.search(time[0]) else time[0]

    return [LEADING_TIME.sub(leading, STAMP.sub("", text)) for text in texts]


def _without_labels(rows: Sequence[Row]) -> list[str]:
    """A name before a colon is a label if it is a role or a speaker's, is in capitals, or is the corpus's habit."""
    firsts = [_LABEL.search(row.text) for row in rows if row.text]
    counts = Counter(label["name"] for label in firsts if label)
    speakers = {row.speaker.partition("/")[0].casefold() for row in rows if row.speaker}
    is_habit = _is_habit([bool(label) for label in firsts])

    def spoken(label: re.Match[str]) -> str:
        name, rest = label["name"], label.string[label.end() :].lstrip()
        is_capitalised = not any(word.islower() for word in name.split())
        if _ROLE.fullmatch(name) or name.casefold() in speakers or (is_habit and (is_capitalised or counts[name] > 1)):
            return ""
        is_frequent = counts[name] >= max(_RECURRING, _MANY * len(firsts))
        is_name = (name.isupper() and not rest.isupper()) or (is_capitalised and (is_frequent or label["time"]))
        return "" if is_name and not rest[:1].islower() else label[0]

    return [_LABEL.sub(spoken, row.text) for row in rows]


def _is_habit(has_it: Sequence[bool]) -> bool:
    return sum(has_it) >= max(2, _NEARLY_ALL * len(has_it))
