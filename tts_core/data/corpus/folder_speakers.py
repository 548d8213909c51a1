"""Speakers' names from the subfolders of a corpus, such as anna/ and anna/excited/.

Folders also sort one speaker's files by session, chapter or format, and those name nobody.
"""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from tts_core.data.corpus.rows import Row

log = logging.getLogger(__name__)

_STORES = (
    "wavs? flac mp3 m4a ogg opus audios? sounds? clips? files? data(?:set)? corpus speech speakers voices txt texts? "
    "transcripts? raw originals? clean(?:ed)? denoised processed edited final done new old more extra misc other "
    r"train(?:ing)? dev val(?:id(?:ation)?)? test eval segments? chunks? split \d+k(?:hz)? \d+hz mono stereo "
    "rec(?:ording)?s? (?:re)?takes? sessions? sess batch(?:es)? sets? rounds? days? weeks? folder morning afternoon "
    "evening (?:mon|tues|wednes|thurs|fri|satur|sun)day aufnahmen? sitzung séance sesión sessão grabaciones "
    "enregistrements? записи? сессия день 录音"
)
# What follows one of these is its title.
_DIVISIONS = (
    "chapters? chap ch parts? books? vol(?:ume)? dis[ck] cd episodes? ep seasons? sections? lessons? tracks? scenes? "
    "acts? intro(?:duction)? preface prologue epilogue kapitel teil chapitre partie capítulo capitolo parte hoofdstuk "
    "rozdział глава часть"
)
_MONTHS = (
    "jan(?:uary)? feb(?:ruary)? mar(?:ch)? apr(?:il)? may june? july? aug(?:ust)? sep(?:t|tember)? oct(?:ober)? "
    "nov(?:ember)? dec(?:ember)?"
)
_COUNT = r"(?:[ _#.-]*\d+|[ _-]+(?:[a-z]|[ivx]+|one|two|three|four|five|six|seven|eight|nine|ten))"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_DATE = (
    r"(?:19|20)\d\d(?:[-_. ]?\d\d){2}(?:[-_ T]\d[\d_.:-]*)?|(?:19|20)\d\d[-_.]\d\d|\d\d?[-_.]\d\d?[-_.]\d{2,4}"
    rf"|(?:\d+[ _-]*{_any_of(_MONTHS)}|{_any_of(_MONTHS)}[ _-]*\d+)(?:[ ,_-]+\d+)?"
)
_OCCASION = re.compile(
    rf"(?i)(?<![^\W_])(?:{_any_of(_DIVISIONS)}(?:{_COUNT}(?![^\W_]).*|$)|第.+[章回节話话集].*"
    rf"|(?:{_DATE}|{_any_of(_STORES)}{_COUNT}?)(?![^\W_]))"
)
_SPEAKER_ID = re.compile(r"(?i)(?:speaker|spkr?|voice|actor|reader|narrator|user|person|id|jvs|ssb|[pmf])[ _-]?\d+")
_MAX_NAME_WORDS = 3
_MAX_CHAPTER_STEP = 2  # numbers that lie closer, on average, count something rather than identify it
_FEW_FOLDERS = 10
_SHOWN = 8


def with_folder_speakers(rows: Sequence[Row], every_folder: bool = False) -> list[Row]:
    """Names the speaker of each row that has none. Unless `every_folder`, only folders that look like names count."""
    paths = [PurePosixPath(unicodedata.normalize("NFC", row.audio).replace("\\", "/")) for row in rows]
    counts = Counter(
        path.parent.parts for row, path in zip(rows, paths, strict=True) if not (row.speaker or _is_stray_text(row))
    )
    names = _whole_names(counts) if every_folder else _likely_names(counts)
    found = sorted(set(names.values()) - {None}, key=str)
    if found:
        shown = ", ".join(map(str, found[:_SHOWN])) + ", ..." * (len(found) > _SHOWN)
        log.info("The subfolders name the speakers: %s. If they do not, give --folder-speakers False", shown)
    elif len(counts) > 1:
        log.info("The subfolders are taken to hold one speaker. If they name several, give --folder-speakers True")
    return [
        replace(row, speaker=row.speaker or names.get(path.parent.parts)) for row, path in zip(rows, paths, strict=True)
    ]


def _is_stray_text(row: Row) -> bool:
    return row.fault is not None and row.fault.cause == "no audio beside the .txt"


def _whole_names(folders: Collection[tuple[str, ...]]) -> dict[tuple[str, ...], str | None]:
    """Returns each path from the first folder in which any two differ."""
    shared = 0
    while len({parts[: shared + 1] for parts in folders}) == 1 and all(len(parts) > shared + 1 for parts in folders):
        shared += 1
    return {parts: "/".join(parts[shared:]) or None for parts in folders}


def _likely_names(counts: Counter[tuple[str, ...]]) -> dict[tuple[str, ...], str | None]:
    if len(counts) > _FEW_FOLDERS and counts.total() == len(counts):  # a folder for each clip
        return {}
    words = {parts: [name for part in parts if (name := _without_occasion(part))] for parts in counts}
    firsts = {own[0] for own in words.values() if own}
    numbers = sorted(int(name) for name in firsts if name.isdecimal())
    are_ids = len(numbers) > 1 and numbers[-1] - numbers[0] > _MAX_CHAPTER_STEP * len(numbers)
    stems = Counter(re.sub(r"\d+", "", name) for name in firsts)

    def is_speaker(name: str) -> bool:
        if name.isdecimal():
            return are_ids
        is_one_of_a_series = name[0].isdecimal() or stems[re.sub(r"\d+", "", name)] > 1
        return bool(_SPEAKER_ID.fullmatch(name)) or (_is_short(name) and not is_one_of_a_series)

    def is_style(name: str) -> bool:
        return bool(_SPEAKER_ID.fullmatch(name)) or (_is_short(name) and not re.search(r"\d", name))

    def speaker(own: list[str]) -> str | None:
        return "/".join(own[:1] * is_speaker(own[0]) + list(filter(is_style, own[1:]))) or None if own else None

    # A lone name counts too. Without it, a speaker who is added to a voice would be trained over the old one.
    return {parts: speaker(own) for parts, own in words.items()}


def _without_occasion(folder: str) -> str:
    """Returns anna for "anna_day2", and nothing for "Chapter 1 - The Storm" or "2024-03-01"."""
    return re.sub(r"\(\d*\)", "", _OCCASION.sub("", folder)).strip(" _.,-")


def _is_short(name: str) -> bool:
    return len(re.split(r"[ _]+", name)) <= _MAX_NAME_WORDS
