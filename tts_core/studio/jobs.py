"""Running the recipe's commands. A job outlives the studio, and all that is known of it is in its log."""

import fcntl
import os
import re
import signal
import subprocess
import sysconfig
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub.constants import HF_HOME

from tts_core.base.errors import UserError

PROGRAMS = sysconfig.get_path("scripts")
"""The folder of this installation's tts-core, whose environment need not be active."""
Status = Literal["new", "running", "done", "failed", "stopped"]

_LOGGING = 'echo "Process group $$"; "$@"; printf "\\nExit status %d\\n" $?'
_KILLED = f"Exit status {128 + signal.SIGKILL}"
_TAIL_LINES = 40


def run(folder: Path, *command: str | Path) -> None:
    """Runs a short command in a folder of the project, and waits for it."""
    done = subprocess.run(
        command, cwd=folder, env=_environment(folder), stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode:
        raise UserError(cause_of_failure(done.stderr.decode(errors="replace")))


@dataclass(frozen=True)
class Job:
    log: Path

    def start(self, folder: Path, *command: str | Path) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as output:
            fcntl.flock(output, fcntl.LOCK_EX)  # the job's processes inherit it, so it lasts until the last one ends
            process = subprocess.Popen(
                ["bash", "-c", _LOGGING, "bash", *command],
                cwd=folder,
                env=_environment(folder),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()

    def stop(self) -> None:
        """Training saves a checkpoint first, so the job may run a moment longer."""
        if self.status == "running" and (group := re.match(r"Process group (\d+)\n", self.output)):
            with suppress(ProcessLookupError):
                os.killpg(int(group[1]), signal.SIGTERM)

    @property
    def status(self) -> Status:
        try:
            with self.log.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return "new"
        except BlockingIOError:
            return "running"
        ending = re.search(r"^Exit status (\d+)$", self.output, re.MULTILINE)
        return "stopped" if not ending else "done" if ending[1] == "0" else "failed"

    @property
    def output(self) -> str:
        return self.log.read_text("utf-8", "replace") if self.log.exists() else ""

    def described(self) -> dict[str, object]:
        status, output = self.status, self.output
        cause = cause_of_failure(output) if status == "failed" else None
        return {"status": status, "cause": cause, "log": "\n".join(output.splitlines()[-_TAIL_LINES:])}


def cause_of_failure(output: str) -> str:
    lines = output.splitlines()
    if errors := [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]:
        return errors[-1]
    if _KILLED in lines:
        return "the system ended it, which usually means that memory ran out: close other programs, and try again"
    said = [line for line in lines if line.strip() and not line.startswith(("Process group", "Exit status"))]
    return f"it broke off, and its last message was: {said[-1]}" if said else "it broke off without a message"


def _environment(folder: Path) -> dict[str, str]:
    """Keeps the caches inside the project, except the models from the hub, which all projects share."""
    path = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    cache = str(folder.parent / ".cache")
    return os.environ | {"PATH": path, "XDG_CACHE_HOME": cache, "HF_HOME": HF_HOME, "PYTHONUNBUFFERED": "1"}
