"""Finding a recording's subtitles, and the user's texts that a recogniser must not replace unawares."""

import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.locate import name_key
from tts_core.data.corpus.rows import Row, has_audio_suffix
from tts_core.data.corpus.sources import pair_files
from tts_core.segment.table import is_own_table
from tts_core.text.frontends.language_codes import parse_language

log = logging.getLogger(__name__)

_SUBTITLE_SUFFIXES = (".srt", ".vtt")
_TABLE_SUFFIXES = (".csv", ".tsv", ".psv", ".jsonl", ".ndjson", ".list", ".txt")
_TABLE_HEAD_BYTES = 1 << 20


def subtitles_of(path: Path, language: str | None) -> Path | None:
    """Returns talk.srt, or else the talk.CODE.srt in that language. Raises a UserError if the choice is in doubt."""
    names = name_key(path.name), name_key(path.stem)
    found = [each for name in names for each in subtitles_in(path.parent).get(name, [])]
    if not found:
        return None
    if exact := [each for each in found if name_key(each.stem) in names]:
        return exact[0]
    fitting, cure = found, f"name the right subtitles {path.stem}{found[0].suffix}"
    if language:
        codes = {each: _language(each.stem.rpartition(".")[2]) for each in found}
        fitting = [each for each in found if codes[each] == _language(language)]
        fitting = fitting or [each for each in found if codes[each] is None]
    if not fitting:
        raise UserError(f"{found[0].name} is not in --language {language}: {cure}, or move these away")
    if len({each.stem for each in fitting}) > 1:
        cure = cure if language else f"give --language, or {cure}"
        raise UserError(f"there are both {fitting[0].name} and {fitting[-1].name}: {cure}")
    return fitting[0]


def _language(tag: str) -> str | None:
    """Returns de for de, DE-at and deu, and None for a tag such as final."""
    code = re.split("[-_]", tag.lower())[0]
    if len(code) == 3:
        with suppress(UserError):
            code = parse_language(code).language
    return code if re.fullmatch("[a-z]{2,3}", code) else None


@cache
def subtitles_in(folder: Path) -> dict[str, list[Path]]:
    """Returns the subtitles by their recording's name, which for talk.en.srt may be talk."""
    files = sorted(folder.iterdir())
    recordings = {name_key(name) for path in files if has_audio_suffix(path.name) for name in (path.name, path.stem)}
    found: dict[str, list[Path]] = {}
    for path in (path for path in files if path.suffix.lower() in _SUBTITLE_SUFFIXES):
        name = name_key(path.stem)
        if (name := name if name in recordings else name.rpartition(".")[0]) in recordings:
            found.setdefault(name, []).append(path)
    return found


def check_for_texts(files: Sequence[Path], wordless: Sequence[Path], encoding: str) -> None:
    """Looks among a folder's files for texts of the recordings that a recogniser is about to transcribe."""
    recordings = [path for path in files if has_audio_suffix(path.name)]
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    paired = set(pair_files(recordings, texts).values())
    names = {name_key(path.stem) for path in wordless}
    for path in (path for path in files if path.suffix.lower() in _TABLE_SUFFIXES and path not in paired):
        is_ours = path.name == "rejected.tsv" or is_own_table(path)
        if not is_ours and (listed := names & _names_in(path, encoding)):
            raise UserError(
                f"{path} lists recordings that have no .txt, such as {min(listed)}: name that metadata file instead of "
                "the folder. To have a recogniser write their transcripts, move it away"
            )
    unpaired = [path for path in files if path.suffix.lower() in (".txt", ".lab") and path not in paired]
    if unpaired := [row.source for row in stray_subtitles(files)] + unpaired:
        log.warning(
            "A recogniser will write the words of %d recordings, though %d texts are not used, such as %s. "
            "To use one, stop now, and put it beside its recording under the same name, as in %s",
            len(wordless),
            len(unpaired),
            unpaired[0],
            wordless[0].with_suffix(unpaired[0].suffix.replace(".lab", ".txt")),
        )


def stray_subtitles(files: Sequence[Path]) -> list[Row]:
    """Returns a rejected row for each file of subtitles that belongs to no recording."""
    subtitles = [path for path in files if path.suffix.lower() in _SUBTITLE_SUFFIXES]
    folders = {path.parent for path in subtitles}
    paired = {path for folder in folders for own in subtitles_in(folder).values() for path in own}
    cure = "put talk.srt or talk.CODE.srt beside talk.wav"
    return [
        Row(path, 1, path.stem).rejected("no audio beside the subtitles", cure)
        for path in subtitles
        if path not in paired
    ]


def _names_in(table: Path, encoding: str) -> set[str]:
    """Returns the cells of a table's first rows as names of recordings, whatever its layout."""
    head = ""
    with suppress(OSError), table.open("rb") as file:
        head = file.read(_TABLE_HEAD_BYTES).decode(encoding, errors="ignore").replace("\0", "").lstrip("\ufeff")
    rows = [re.split(r'[|\t;,"]', line) for line in head.splitlines()]
    # A number is a name only at the start of a row. There, an id may also end at a space, as in Kaldi.
    cells = [cell for row in rows if row[1:] for cell in row if cell == row[0] or not cell.strip().isdecimal()]
    cells += re.findall(r"(?m)^([\w-]+[-_]\d+) ", head)
    names = (re.split(r"[/\\]", name_key(cell.strip()))[-1] for cell in cells)
    return {name.rpartition(".")[0] if has_audio_suffix(name) else name for name in names}
