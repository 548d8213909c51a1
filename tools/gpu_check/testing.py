"""The parts that run pytest."""

import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec

from tools.gpu_check.attempt import Attempt, Failed
from tools.gpu_check.config import Flags, Machine
from tools.gpu_check.runner import Part, SkipReason
from tts_core.base.files import to_json, write_text

MAX_WORKERS = 8
_TESTS_FAILED, _NO_TESTS_LEFT = 1, 5  # pytest's exit statuses


def parts(flags: Flags, machine: Machine) -> list[Part]:
    def lacks_second_card() -> SkipReason | None:
        if not flags.is_rehearsal and len(machine.cards) < 2:
            return SkipReason("since it needs two cards", "skipped")
        return _lacks_pytest()

    nccl, workers = "tests/cuda/test_nccl.py", min(MAX_WORKERS, os.cpu_count() or 1)
    against_cpu = [
        "tests/cuda",
        f"--ignore={nccl}",
        "--ignore-glob=tests/cuda/*simulated*",
        f"--numprocesses={workers}",
    ]
    return [
        Part("tests", partial(run_pytest, against_cpu), skip_reason=_lacks_pytest),
        Part("nccl", partial(run_pytest, [nccl]), skip_reason=lacks_second_card),
    ]


def _lacks_pytest() -> SkipReason | None:
    return (
        None if find_spec("xdist") else SkipReason("for pytest and pytest-xdist: tools/install.sh --dev installs them")
    )


def run_pytest(args: Sequence[str], attempt: Attempt) -> None:
    """Runs pytest. A stopped run resumes with the remaining tests; a failed run restarts, as the code may be new."""
    if attempt.figures.pop("reached_end", False):
        attempt.figures.clear()
    outcomes: dict[str, str] = attempt.figures.setdefault("outcomes", {})
    journal, finished = attempt.work_dir / "journal.jsonl", attempt.work_dir / "finished.json"
    write_text(journal, "")
    write_text(finished, to_json(list(outcomes)))
    plugins = ["-p", "no:cacheprovider", "-p", "tools.gpu_check.pytest_journal"]
    command = [sys.executable, "-m", "pytest", "-v", *plugins, f"--journal={journal}", f"--finished={finished}", *args]
    attempt.env = {**attempt.env, "OMP_NUM_THREADS": "1"}  # there is a worker on each core
    try:
        status = attempt.call(command, accept=(0, _TESTS_FAILED, _NO_TESTS_LEFT))
    finally:
        outcomes.update(map(json.loads, journal.read_text("utf-8").splitlines()))
    attempt.figures["reached_end"] = True
    if failed := [test for test, outcome in outcomes.items() if outcome == "failed"]:
        raise Failed(f"{len(failed)} of {len(outcomes)} tests")
    if status == _TESTS_FAILED:  # as when a file cannot be imported
        raise Failed("pytest reports an error")
    if "passed" not in outcomes.values():
        raise Failed("no test has run")
