"""Files that the user drops in. They wait in incoming/ until tts-core segment has cut and transcribed them."""

import filecmp
import re
import shutil
import unicodedata
from collections.abc import AsyncIterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from tts_core.audio.reading import open_sound
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path
from tts_core.base.tsv import read_tsv
from tts_core.data.corpus.rows import MACHINE_MADE, has_audio_suffix
from tts_core.data.manifests import read_cuts, transcript
from tts_core.segment.recording import UNREAD
from tts_core.studio.clips import Clip, one_line
from tts_core.studio.config import MAX_CLIP_S, MAX_TRANSCRIPT_CHARS, MAX_WAITING_FILES
from tts_core.studio.jobs import Job
from tts_core.studio.project import Project
from tts_core.studio.review import reason_of

_TEXT_SUFFIXES = (".txt", ".srt", ".vtt")
_CUTS = ".cuts"
_MAX_STEM_BYTES = 150


@dataclass(frozen=True)
class Incoming:
    project: Project

    @property
    def folder(self) -> Path:
        return self.project.root / "incoming"

    @property
    def job(self) -> Job:
        return Job(self.folder / ".log")

    @property
    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.glob("[!.]*"))

    async def receive(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        path = self.folder / _file_name(name)
        self._check_idle()
        if len(self.names) >= MAX_WAITING_FILES:
            raise UserError(f"up to {MAX_WAITING_FILES:,} files can be added at a time")
        with atomic_path(path) as partial:
            with partial.open("wb") as file:
                async for chunk in chunks:
                    file.write(chunk)
            self._check_idle()
            if has_audio_suffix(path.name) and not _is_audio(partial):
                raise UserError(f"the file {name} is not audio, or is damaged: check that it plays on this computer")
            if path.exists() and not filecmp.cmp(partial, path, shallow=False):
                raise UserError(f"another file called {path.name} is waiting to be added: rename this one")

    def start(self) -> None:
        self._check_idle()
        if not self.names:
            raise UserError("no file is waiting")
        language = self.project.language
        flags = ["--output-dir", _CUTS, "--longer-than", str(MAX_CLIP_S)]
        flags += ["--language", language] if language.lower() != "none" else []
        self.job.start(self.folder, "tts-core", "segment", ".", *flags)

    def discard(self) -> None:
        self._check_idle()
        shutil.rmtree(self.folder, ignore_errors=True)

    def collect(self) -> None:
        """Moves a finished job's files to the recordings. The move comes last, so after a kill this is just redone."""
        if self.job.status != "done":
            return
        table = self.project.table
        clips = table.read()
        target = next(path for n in count(1) if not (path := table.path.with_name(f"added-{n}")).exists())
        added = (
            replace(clip, id=f"{target.name}-{number:04d}", audio=f"{target.name}/{clip.audio}")
            for number, clip in enumerate(sorted(self._clips(), key=lambda clip: (clip.audio, clip.start_s)), 1)
        )
        table.write([*(clip for clip in clips if not clip.audio.startswith(f"{target.name}/")), *added])
        self.folder.rename(target)
        shutil.rmtree(target / _CUTS)

    def _clips(self) -> Iterator[Clip]:
        for cut in read_cuts(self.folder / _CUTS / "cuts.jsonl.gz"):
            name, span = Path(cut.recording.sources[0].source).name, (round(cut.start, 3), round(cut.end, 3))
            is_machine_made = bool((cut.supervisions[0].custom or {}).get(MACHINE_MADE))
            yield Clip("", name, *span, one_line(transcript(cut))[:MAX_TRANSCRIPT_CHARS], is_machine_made)
        for row in read_tsv(self.folder / _CUTS / "rejected.tsv"):
            path, start_s = self.folder / Path(row["audio"]).name, float(row["start"] or 0)
            if row["cause"] != UNREAD and has_audio_suffix(path.name):
                # The recipe would have a longer clip transcribed, even one that is longer only by rounding.
                end_s = min(float(row["end"] or _stated_s(path)), start_s + MAX_CLIP_S - 0.01)
                draft = one_line(row["text"])[:MAX_TRANSCRIPT_CHARS]
                yield Clip("", path.name, start_s, round(end_s, 3), draft=draft, note=reason_of(row))

    def _check_idle(self) -> None:
        if self.job.status in ("running", "done"):
            raise UserError("other files are still being added: wait for them, or stop that")


def _file_name(name: str) -> str:
    """Returns a name that is valid on any system, and that stays in its folder."""
    plain = re.sub(r'[/\\:*?"<>|\0-\x1f\x7f-\x9f]|^[.\s-]', "_", unicodedata.normalize("NFC", name))
    stem, _, suffix = plain.rpartition(".")
    if not (has_audio_suffix(plain) or plain.lower().endswith(_TEXT_SUFFIXES)):
        kinds = "audio or video, such as WAV, MP3 or M4A, with any transcripts as .txt, .srt or .vtt"
        raise UserError(f"the file {name[:100]} is not a recording: bring {kinds}")
    return f"{stem.encode(errors='replace')[:_MAX_STEM_BYTES].decode(errors='ignore')}.{suffix}"


def _is_audio(path: Path) -> bool:
    try:
        with open_sound(path) as sound:
            return len(sound.read(count=1)) > 0
    except UserError:
        return False


def _stated_s(path: Path) -> float:
    with suppress(UserError), open_sound(path) as sound:
        return sound.stated_s or MAX_CLIP_S
    return MAX_CLIP_S
