"""Rows from a Kaldi data folder.

Lhotse's `load_kaldi_data_dir` runs the commands in wav.scp, takes every file for mono at one given rate, and stops at
the first bad line, so the four tables are read here.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from tts_core.base.encoding import read_joined_text
from tts_core.data.corpus.rows import Row, numbered_lines

_Table = dict[str, list[tuple[int, str]]]  # for each key, the line number and the remaining text of its lines


def read_kaldi(folder: Path, encoding: str) -> list[Row]:
    """Returns a row for each line of `text`, and a rejected row for each utterance that `text` lacks."""
    texts, recordings = (_read_table(folder / name, encoding) for name in ("text", "wav.scp"))
    speakers = _read_table(folder / "utt2spk", encoding) if (folder / "utt2spk").exists() else {}
    segments = _read_table(folder / "segments", encoding) if (folder / "segments").exists() else None
    rows = []
    for key, entries in texts.items():
        speaker = _single_entry(speakers, key) or None
        for line, text in entries:
            row = Row(folder / "text", line, text=text, speaker=speaker, id=key)
            if key in speakers and _single_entry(speakers, key) is None:
                row = row.rejected("several entries in utt2spk")
            rows.append(
                _with_audio(row, key, recordings) if segments is None else _with_segment(row, key, segments, recordings)
            )
    name, utterances = ("wav.scp", recordings) if segments is None else ("segments", segments)
    untranscribed = [
        Row(folder / name, entries[0][0], id=key) for key, entries in utterances.items() if key not in texts
    ]
    return sorted(rows, key=lambda row: row.line) + [row.rejected("no entry in text") for row in untranscribed]


def _read_table(path: Path, encoding: str) -> _Table:
    table = defaultdict(list)
    for number, line in numbered_lines(read_joined_text(path, encoding)):
        key, *rest = line.split(maxsplit=1)
        table[key].append((number, "".join(rest)))
    return dict(table)


def _single_entry(table: _Table, key: str) -> str | None:
    entries = table.get(key, [])
    return entries[0][1] if len(entries) == 1 else None


def _with_segment(row: Row, key: str, segments: _Table, recordings: _Table) -> Row:
    if (segment := _single_entry(segments, key)) is None:
        return row.rejected(f"{'several entries' if key in segments else 'no entry'} in segments")
    try:
        recording, start, end = segment.split()
        row = replace(row, start_s=float(start), end_s=None if float(end) == -1 else float(end))
    except ValueError:
        return row.rejected("bad segment times", f"expected a recording, a start and an end, not {segment!r}")
    return _with_audio(row, recording, recordings)


def _with_audio(row: Row, key: str, recordings: _Table) -> Row:
    if (audio := _single_entry(recordings, key)) is None:
        return row.rejected(f"{'several entries' if key in recordings else 'no entry'} in wav.scp", key)
    row = replace(row, audio=audio)
    if audio.endswith("|"):
        return row.rejected("wav.scp holds a command", "commands are never run: save the audio and list the file")
    return row
