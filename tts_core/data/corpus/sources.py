"""Detecting the metadata format of a path, and reading its rows."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tts_core.base.encoding import check_encoding, read_joined_text
from tts_core.base.errors import UserError
from tts_core.data.corpus.annotations import without_annotations
from tts_core.data.corpus.folder_speakers import with_folder_speakers
from tts_core.data.corpus.jsonl import parse_jsonl
from tts_core.data.corpus.kaldi import read_kaldi
from tts_core.data.corpus.languages import with_language_codes
from tts_core.data.corpus.locate import AudioFinder, name_key, walk_files
from tts_core.data.corpus.rows import AUDIO_SUFFIXES, Row, has_audio_suffix
from tts_core.data.corpus.script import parse_script
from tts_core.data.corpus.table import parse_table

MAX_METADATA_BYTES = 1 << 30


def open_corpus(
    metadata: Path,
    output_dir: Path,
    audio_dir: Path | None = None,
    encoding: str = "utf-8-sig",
    folder_speakers: bool | None = None,
    keep_annotations: bool = False,
) -> tuple[list[Row], AudioFinder]:
    """Returns the rows of `metadata`, and an AudioFinder that locates their audio."""
    check_encoding(encoding)
    if audio_dir is not None and not audio_dir.is_dir():
        raise UserError(f"--audio-dir {audio_dir} is not a folder")
    folder = metadata if metadata.is_dir() else metadata.parent
    roots = [folder, folder / "wavs"]
    if metadata.name == "wav.scp" or (metadata / "wav.scp").exists():
        rows = read_kaldi(folder, encoding)
        roots += [folder.resolve().parent.parent, Path.cwd()]  # Kaldi's paths start at the recipe, above data/NAME
    elif metadata.is_dir():
        rows = _read_folder(folder, output_dir, encoding, audio_is_elsewhere=audio_dir is not None)
        if folder_speakers is not False:
            rows = with_folder_speakers(rows, every_folder=bool(folder_speakers))
        if not keep_annotations:
            rows = without_annotations(rows)
    else:
        rows = with_language_codes(_read_file(metadata, encoding))
        if folder_speakers:
            rows = with_folder_speakers(rows, every_folder=True)
    return rows, AudioFinder([audio_dir, *roots] if audio_dir else roots, output_dir, (row.audio for row in rows))


def pair_files(recordings: Sequence[Path], texts: Sequence[Path]) -> dict[Path, Path]:
    """Returns the text that belongs to each recording that has one: a.txt or a.wav.txt for a.wav.

    Failing an exact match, names may differ in case, and in how their accents are composed.
    """
    exact = {text.with_suffix(""): text for text in texts}
    pairs = {audio: text for audio in recordings if (text := exact.get(audio) or exact.get(audio.with_suffix("")))}
    taken = set(pairs.values())
    spare: dict[str, list[Path]] = defaultdict(list)
    for stem, text in exact.items():
        if text not in taken:
            spare[name_key(stem)].append(text)
    for audio in (audio for audio in recordings if audio not in pairs):
        if len(alike := spare.get(name_key(audio)) or spare.get(name_key(audio.with_suffix("")), [])) == 1:
            pairs[audio] = alike[0]
    return pairs


def _read_file(path: Path, encoding: str) -> list[Row]:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise UserError(f"{path} is a workbook: save its sheet as CSV UTF-8")
    if path.is_file() and path.stat().st_size > MAX_METADATA_BYTES:
        raise UserError(f"{path} is over the limit of {MAX_METADATA_BYTES >> 30} GiB: import it in parts")
    text = read_joined_text(path, encoding)
    is_json = path.suffix.lower() in (".jsonl", ".ndjson", ".json") or re.match(r'[\s\[]*\{\s*"', text)
    return parse_jsonl(text, path) if is_json else parse_script(text, path) or parse_table(text, path)


def _read_folder(folder: Path, output_dir: Path, encoding: str, audio_is_elsewhere: bool) -> list[Row]:
    """Returns a row for each recording, and for each .txt file that has no recording beside it."""
    files = list(walk_files(folder, output_dir))
    texts = [path for path in files if path.suffix.lower() == ".txt"]
    recordings = [path for path in files if has_audio_suffix(path.name)]
    pairs = pair_files(recordings, texts)
    # Of a.wav and a.mp4, the better format gets a.txt.
    worst_first = sorted(pairs, key=lambda audio: (AUDIO_SUFFIXES.index(audio.suffix.lower()), audio), reverse=True)
    owners = {pairs[audio]: audio for audio in worst_first}
    rows = []
    for audio in recordings:
        name = os.fspath(audio.relative_to(folder))
        if audio not in pairs:
            rows.append(Row(audio, 1, name).rejected("no .txt beside the audio", "or name a metadata file instead"))
        elif owners[pairs[audio]] == audio:
            rows.append(_read_transcript(pairs[audio], name, encoding))
        else:
            rows.append(Row(audio, 1, name).rejected("duplicate", f"another recording uses {pairs[audio].name}"))
    for path in (path for path in texts if path not in owners):
        name = os.fspath(path.with_suffix("").relative_to(folder))
        orphan = Row(path, 1, name).rejected("no audio beside the .txt", "or give --audio-dir")
        rows.append(_read_transcript(path, name, encoding) if audio_is_elsewhere else orphan)
    return rows


def _read_transcript(path: Path, audio: str, encoding: str) -> Row:
    try:
        if path.stat().st_size > 1 << 20:
            return Row(path, 1, audio).rejected("transcript too long", "the file is over 1 MiB")
        return Row(path, 1, audio, read_joined_text(path, encoding).strip())
    except (UserError, OSError) as error:
        return Row(path, 1, audio).rejected("unreadable transcript", str(error))
