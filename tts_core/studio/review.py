"""The clips as the page lists them, each with the reason why it is left out or in doubt."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tts_core.base.tsv import read_tsv
from tts_core.studio.clips import Clip, Table, checked_transcript
from tts_core.studio.project import Project

_LEFT_OUT = "left out: "


class Reviewed(NamedTuple):
    id: str
    text: str
    draft: str
    seconds: float
    doubt: str
    is_used: bool


def reviewed(project: Project, clips: list[Clip]) -> list[Reviewed]:
    """What preparation found is matched by the text too, so a correction clears it."""
    rejected = {(row["audio"], row["text"]): reason_of(row) for row in _rows(project.data / "corpus/rejected.tsv")}
    suspects = {(row["id"], row["text"]): row["note"] for row in _rows(project.data / "aligned/suspects.tsv")}

    def doubt(clip: Clip) -> str:
        if not clip.text:
            return _LEFT_OUT + (clip.note or "it has no transcript")
        if clip.is_kept:
            return ""
        if reason := rejected.get((clip.audio, clip.text)):
            return _LEFT_OUT + reason
        by_machine = "in doubt: a recogniser wrote the transcript" if clip.is_machine_made else ""
        return _without_flags(suspects.get((clip.id, clip.text), "")) or by_machine

    def row(clip: Clip, span: tuple[Path, float] | None) -> Reviewed:
        said = doubt(clip) if span else f"{_LEFT_OUT}{clip.audio} is missing, or is not audio"
        return Reviewed(clip.id, clip.text, clip.draft, span[1] if span else 0, said, not said.startswith(_LEFT_OUT))

    return list(map(row, clips, project.table.spans(clips)))


def correct(table: Table, clip_id: str, text: str, keep: bool) -> None:
    """Preparation will judge the new text, unless the clip is kept."""
    clip = table.find(clip_id)
    table.put(replace(clip, text=checked_transcript(text), is_machine_made=False, is_kept=keep, note=""))


def reason_of(rejected: dict[str, str]) -> str:
    """Describes a row of rejected.tsv."""
    detail = _without_flags(rejected["detail"])
    return f"{rejected['cause']} ({detail})" if detail else rejected["cause"]


def _without_flags(message: str) -> str:
    """The page has buttons where the terminal has flags."""
    return re.sub(r"; --.*|^or .*", "", message)


def _rows(path: Path) -> Iterator[dict[str, str]]:
    return read_tsv(path) if path.exists() else iter(())
