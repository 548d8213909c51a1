"""One attempt at one part of the GPU check: its commands, their log and their time limit."""

import math
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.gpu_check.config import ROOT

GRACE_S = 20
_SAVE_PERIOD_S = 5


class Stopped(Exception):
    """Raised when the part's time is up. A rerun resumes the part."""


class Failed(Exception):
    """Raised when a part fails, with the reason as its message."""


@dataclass
class Attempt:
    figures: dict[str, Any]
    """The part's results, starting from those that an earlier attempt saved."""
    save: Callable[[], None]
    log_path: Path
    work_dir: Path
    """The scratch folder of this part alone."""
    env: Mapping[str, str]
    deadline: float
    """The value of time.monotonic() at which the part is stopped."""

    def call(
        self,
        words: Sequence[object],
        cwd: Path = ROOT,
        accept: Collection[int] = (0,),
        clock: str | None = None,
        budget_s: float = math.inf,
    ) -> int:
        """Runs a command, returns its exit status, and adds its wall time to `figures[clock]`.

        After `budget_s`, SIGTERM goes to the command alone and not to its children, which it may need to save its work.
        """
        command = list(map(str, words))
        if time.monotonic() >= self.deadline:
            raise Stopped
        with self.log_path.open("a", encoding="utf-8") as log:
            print(f"$ {shlex.join(command)}", file=log, flush=True)
            process = subprocess.Popen(
                command, cwd=cwd, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        started, spent_s = time.monotonic(), self.figures.get(clock, 0.0) if clock else 0.0

        def ends_by(moment: float) -> bool:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(_SAVE_PERIOD_S, max(0, moment - time.monotonic())))
                if clock:  # saved as it goes, so that the time of a run that is killed still counts
                    self.figures[clock] = spent_s + time.monotonic() - started
                    self.save()
                if process.returncode is not None or time.monotonic() >= moment:
                    return process.returncode is not None

        try:
            if started + budget_s < self.deadline and not ends_by(started + budget_s):
                process.terminate()
            if not ends_by(self.deadline):
                raise Stopped
        finally:
            try:
                _signal_group(process, signal.SIGTERM)
                ends_by(time.monotonic() + GRACE_S)
            finally:
                _signal_group(process, signal.SIGKILL)
                process.wait()
        if process.returncode not in accept:
            raise Failed(f"exit status {process.returncode}")
        return process.returncode


def _signal_group(leader: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader.pid, number)
