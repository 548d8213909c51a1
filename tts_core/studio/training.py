"""Starting, resuming and following ./run.sh. Each version of the voice has a folder: exp, exp-2 and so on."""

import hashlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text
from tts_core.evaluate.verdicts import CORPUS_VERDICT, read_verdict
from tts_core.studio.clips import Clip
from tts_core.studio.jobs import Job
from tts_core.studio.progress import expected_s, progress_of
from tts_core.studio.project import Project

_LOG, _DIGEST = "studio.log", "clips.sha256"


@dataclass(frozen=True)
class Training:
    project: Project

    @property
    def job(self) -> Job:
        return Job(self._folder(self._last_number) / _LOG)

    def start(self, insist: bool) -> None:
        """`insist` goes on with a corpus that preparation has found hopeless."""
        clips = self.project.table.read()
        if self.job.status == "running" or self._is_training_elsewhere():
            raise UserError("training is already under way")
        if not any(clip.text for clip in clips):
            raise UserError("there is nothing to train on yet: record some sentences first")
        if insist:
            self.project.record_options("--train-anyway", "True")
        folder = self._folder(self._last_number + (not self._can_resume(clips)))
        write_text(folder / _DIGEST, _digest(clips))
        Job(folder / _LOG).start(self.project.recipe, "./run.sh", "--exp-dir", folder.name)

    def described(self, clips: list[Clip], speech_minutes: float) -> dict[str, object]:
        job, verdict = self.job, read_verdict(self.project.data / CORPUS_VERDICT)
        state = job.described()
        if state["status"] == "running":
            state |= progress_of(job.output, time.time(), speech_minutes, self._max_minutes())._asdict()
        elif self._is_training_elsewhere():
            state["status"] = "elsewhere"
        elif state["status"] == "new" and any(job.log.parent.glob("*.pt")) and not self._is_finished():
            state["status"] = "stopped"  # in a terminal
        return state | {
            "expected_s": sum(expected_s(speech_minutes)),
            "can_resume": self._can_resume(clips),
            "has_voice": job.log.with_name("export").exists(),
            "is_hopeless": "--train-anyway" in str(state["cause"]),
            "verdict": [line.removeprefix("- ") for line in verdict.lines()] if verdict else [],
        }

    @property
    def _last_number(self) -> int:
        names = (re.fullmatch(r"exp-([1-9][0-9]*)", path.name) for path in self.project.recipe.glob("exp-*"))
        return max((int(name[1]) for name in names if name), default=1)

    def _folder(self, number: int) -> Path:
        return self.project.recipe / ("exp" if number == 1 else f"exp-{number}")

    def _is_finished(self) -> bool:
        status = self.job.status
        return status == "done" or (status == "new" and self.job.log.with_name("export").exists())

    def _can_resume(self, clips: list[Clip]) -> bool:
        """A run that has saved anything goes on only with the clips that it began on."""
        folder = self.job.log.parent
        if not any(folder.glob("*.pt")) and not (folder / "export").exists():
            return True
        has_same_clips = not (folder / _DIGEST).exists() or read_text(folder / _DIGEST) == _digest(clips)
        return has_same_clips and not self._is_finished()

    def _is_training_elsewhere(self) -> bool:
        for lock in self.project.recipe.glob("*/.lock"):
            with lock.open("r+b") as file:
                try:
                    os.lockf(file.fileno(), os.F_TEST, 0)
                except (BlockingIOError, PermissionError):
                    return True
        return False

    def _max_minutes(self) -> float | None:
        limits = re.findall(r"'max_minutes': ([\d.]+)", Job(self.job.log.parent / "log/train-rank-0.log").output)
        return float(limits[-1]) if limits else None


def _digest(clips: list[Clip]) -> str:
    used = [(clip.audio, clip.start_s, clip.end_s, clip.text, clip.is_kept) for clip in clips if clip.text]
    return hashlib.sha256(ascii(used).encode()).hexdigest()
