"""Running the unfinished parts. The failure of one does not stop the others."""

import math
import os
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools.gpu_check.attempt import Attempt, Failed, Stopped
from tools.gpu_check.config import Flags, Machine
from tools.gpu_check.records import Record, Records, Status
from tts_core.base.errors import UserError, first_line

UNFINISHED = 75
"""The exit status when nothing has failed, but parts are left. Interrupted training has the same one."""


class SkipReason(NamedTuple):
    note: str
    status: Status = "waiting"


@dataclass(frozen=True)
class Part:
    name: str
    work: Callable[[Attempt], None]
    after: tuple[str, ...] = ()
    """The earlier parts whose results it uses."""
    skip_reason: Callable[[], SkipReason | None] = lambda: None
    """A function that returns why the part cannot run on this machine, or None if it can."""
    needs_card: bool = True


def select(parts: Sequence[Part], wanted: Sequence[str]) -> list[Part]:
    """Returns the parts that match `wanted` by prefix. An exact name selects only that part."""
    names, chosen = [part.name for part in parts], set()
    for word in wanted or [""]:
        matches = [word] if word in names else [name for name in names if name.startswith(word)]
        if not matches:
            raise UserError(f"no part starts with {word}: choose --parts from {', '.join(names)}")
        chosen.update(matches)
    return [part for part in parts if part.name in chosen]


@dataclass(frozen=True)
class Runner:
    parts: Sequence[Part]
    flags: Flags
    machine: Machine
    records: Records
    write_table: Callable[[], None]

    def run(self) -> int:
        """Runs the selected parts, and returns an exit status that reflects only those."""
        selected, max_minutes = select(self.parts, self.flags.parts), self.flags.max_minutes
        last_start = time.monotonic() + 60 * (math.inf if max_minutes is None else max_minutes)
        self.write_table()
        for part in selected:
            record = self.records[part.name]
            if record.status == "done":
                print(f"{part.name}: done earlier", flush=True)
            elif reason := self._skip_reason(part):
                print(f"{part.name}: {reason.status} {reason.note}", flush=True)
                if record.status in ("not run", "waiting"):  # keep any result from another machine
                    record.status, record.note = reason.status, reason.note
                    self.records[part.name] = record
                    self.write_table()
            elif time.monotonic() >= last_start:
                print(f"{part.name}: not started, since --max-minutes have passed", flush=True)
            else:
                self._attempt(part, record)
        statuses = {self.records[part.name].status for part in selected}
        return 1 if "failed" in statuses else 0 if statuses <= {"done", "skipped"} else UNFINISHED

    def _skip_reason(self, part: Part) -> SkipReason | None:
        if part.needs_card and not (self.flags.is_rehearsal or self.machine.cards):
            return SkipReason("for a CUDA card: torch sees none")
        if unfinished := [name for name in part.after if self.records[name].status != "done"]:
            return SkipReason(f"for {unfinished[0]}")
        return part.skip_reason()

    def _attempt(self, part: Part, record: Record) -> None:
        def save() -> None:
            self.records[part.name] = record

        log_name = f"logs/{part.name}.log"
        log_path, work_dir = self.flags.output_dir / log_name, self.flags.work_dir / part.name
        for folder in (log_path.parent, work_dir / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self._forget_results_built_on(part)
        record.status, record.note, record.machine = "stopped", "by a signal: a rerun goes on", str(self.machine)
        record.num_starts += 1
        save()
        print(f"{part.name}: running, with its output in {log_path}", flush=True)
        started = time.monotonic()
        try:
            with TemporaryDirectory() as short:  # multiprocessing puts sockets in TMPDIR, and their paths must be short
                (link := Path(short) / "tmp").symlink_to(work_dir / "tmp")
                env = self._environment(work_dir) | {"TMPDIR": str(link)}
                part.work(
                    Attempt(record.figures, save, log_path, work_dir, env, started + 60 * self.flags.part_minutes)
                )
            record.status, record.note = "done", ""
        except Stopped:
            record.note = f"after {self.flags.part_minutes:g} minutes: a rerun goes on"
        except Exception as error:  # whatever it is, it should not cost the other parts their results
            with log_path.open("a", encoding="utf-8") as log:
                log.write(f"error: {error}\n" if isinstance(error, Failed | UserError) else traceback.format_exc())
            record.status, record.note = "failed", f"({first_line(error)}): see {log_name}"
        finally:
            save()
            self.write_table()
        print(f"{part.name}: {record.status} {record.note or f'in {time.monotonic() - started:.0f} s'}", flush=True)

    def _forget_results_built_on(self, changed: Part) -> None:
        """Deletes the records that depend on `changed`, so that the table never mixes results of two models."""
        stale = {changed.name}
        for part in self.parts:
            if stale.intersection(part.after):
                stale.add(part.name)
                del self.records[part.name]

    def _environment(self, work_dir: Path) -> dict[str, str]:
        shared = self.flags.work_dir / "cache"
        shared.mkdir(exist_ok=True)
        return {
            **os.environ,
            **({"CUDA_VISIBLE_DEVICES": ""} if self.flags.is_rehearsal else {}),
            "HF_HUB_OFFLINE": "1",
            "PIP_NO_INDEX": "1",
            "PYTHONUNBUFFERED": "1",
            "TTS_CORE_TEST_DEVICE": self.flags.device,
            # Each part has its own compiler caches, so that its time includes all of its compiling.
            "TORCHINDUCTOR_CACHE_DIR": str(work_dir / "inductor"),
            "TRITON_CACHE_DIR": str(work_dir / "triton"),
            **dict.fromkeys(("CUDA_CACHE_PATH", "PYTORCH_KERNEL_CACHE_PATH", "MPLCONFIGDIR"), str(shared)),
        }
