"""How fast the demo's F5 trains and speaks on the CPU, on an idle machine and beside one busy process.

Each way of using threads gets a process of its own. They take short turns, so that a drift in the machine's speed
affects all alike. Run it on two cores: on a larger machine, put `taskset -c 0,1` before the command.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from statistics import median
from typing import Any, Literal

import torch  # before a recipe's import can choose the spin count, which is set here for each worker

import tts_core
from tts_core.audio.io import write_wav
from tts_core.base.files import write_text
from tts_core.cli.main import main as run_command
from tts_core.data.digits import digit_strings
from tts_core.recipe import DataConfig, F5Config, F5Flags, LaunchConfig, TrainConfig, parse_flags
from tts_core.runtime.distributed import launch
from tts_core.runtime.threads import SPIN_COUNT
from tts_core.tasks.f5.task import F5Task
from tts_core.tasks.run import train_task

Work = Literal["training", "synthesis"]

UNITS = {"training": "updates/s", "synthesis": "requests/s"}
WORD_S = 0.45
SAMPLE_RATE = 24000


@dataclass(frozen=True)
class Flags:
    """Measure training and synthesis, idle and beside one busy process."""

    works: tuple[Work, ...] = ("training", "synthesis")
    spin_counts: tuple[int, ...] = (SPIN_COUNT,)
    """The values of GOMP_SPINCOUNT to compare with torch's default. The commands and recipes use the one shown."""
    turn_s: float = 1.0
    num_turns: int = 3
    """The number of timed turns per setting. Their median is shown."""
    worker_dir: Path | None = None
    """Internal: the folder that the benchmark passes to its worker processes."""


def _measure(flags: Flags, folder: Path) -> None:
    settings = {"torch's default": {}, **{f"{n} spins": {"GOMP_SPINCOUNT": str(n)} for n in flags.spin_counts}}
    print("| work | machine | " + " | ".join(settings) + " |\n|---|---|" + "---|" * len(settings))
    for work in flags.works:
        with ExitStack() as stack:
            workers = {name: stack.enter_context(_worker(work, folder, env)) for name, env in settings.items()}
            _compare(f"{work}, {UNITS[work]} | idle", workers, flags)
            with _process("-c", "while True: pass"):
                _compare(f"{work}, {UNITS[work]} | one busy process", workers, flags)


def _compare(title: str, workers: Mapping[str, "subprocess.Popen[str]"], flags: Flags) -> None:
    rounds = [[_take_turn(worker, flags.turn_s) for worker in workers.values()] for _ in range(flags.num_turns)]
    rates = " | ".join(f"{median(turns):.2f}" for turns in zip(*rounds, strict=True))
    print(f"| {title} | {rates} |", flush=True)


def _take_turn(worker: "subprocess.Popen[str]", duration_s: float) -> float:
    assert worker.stdin and worker.stdout
    print(duration_s, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


@contextmanager
def _worker(work: Work, folder: Path, settings: Mapping[str, str]) -> Iterator["subprocess.Popen[str]"]:
    env = {name: value for name, value in os.environ.items() if not name.startswith(("OMP_", "GOMP_", "KMP_", "MKL_"))}
    with _process(__file__, "--works", work, "--worker-dir", str(folder), env={**env, **settings}) as worker:
        _take_turn(worker, 0.5)  # to warm up
        yield worker


@contextmanager
def _process(*args: str, env: Mapping[str, str] | None = None) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, *args], stdin=pipe, stdout=pipe, env=env, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def _turns() -> Iterator[None]:
    """Yields once per piece of work during each turn that is requested on stdin, and prints the turn's rate."""
    for line in sys.stdin:
        started, count = time.perf_counter(), 0
        while (elapsed_s := time.perf_counter() - started) < float(line):
            yield
            count += 1
        print(count / elapsed_s, flush=True)
    raise SystemExit  # the parent process has closed stdin


def _prepare(folder: Path) -> None:
    """Runs the demo's steps on noise with the demo's texts, and exports a barely trained bundle."""
    texts = digit_strings(100)
    for number, text in enumerate(texts):
        num_samples = round(WORD_S * len(text.split()) * SAMPLE_RATE)
        write_wav(folder / "wavs" / f"{number}.wav", 0.1 * torch.randn(num_samples), SAMPLE_RATE)
    write_text(folder / "metadata.csv", "".join(f"{number}|{text}\n" for number, text in enumerate(texts)))
    with chdir(folder), redirect_stdout(sys.stderr):
        for command in (
            "import-corpus metadata.csv --output-dir corpus",
            "split corpus/cuts.jsonl.gz --output-dir cuts --num-valid 3 --num-test 3",
            "features --manifest-dir cuts --output-dir fbank",
            "vocabulary cuts/cuts_train.jsonl.gz --output-dir lang",
            "align --manifest-dir fbank --tokens lang/tokens.txt --output-dir aligned --max-steps 1",
        ):
            run_command(command.split())
        _train(folder, folder / "exp", 1, repeat(None))
        run_command(["export"])


def _train(folder: Path, exp_dir: Path, max_steps: int, turns: Iterator[None]) -> None:
    """Trains in the real training loop, with the demo's model and batch size."""

    class TimedTask(F5Task):
        def losses(self, *args: Any, **kwargs: Any) -> Any:
            next(turns)
            return super().losses(*args, **kwargs)

    flags = F5Flags(
        model=F5Config("tiny", "aligned"),
        data=DataConfig(folder / "aligned", max_duration=20, num_buckets=10, num_workers=0),
        train=TrainConfig(
            exp_dir, max_steps=max_steps, compile=False, save_every_n_epochs=999, sample_interval=0, tensorboard=False
        ),
    )
    launch(lambda flags, world: train_task(TimedTask(flags, world), flags, world), flags, LaunchConfig(device="cpu"))


def _speak(folder: Path) -> None:
    voice = tts_core.load(folder / "exp/export", device="cpu")
    for _ in _turns():
        voice.synthesize("four two seven one", duration=4 * WORD_S)


def run(flags: Flags) -> None:
    if flags.worker_dir is None:
        with tempfile.TemporaryDirectory() as folder:
            _prepare(Path(folder))
            _measure(flags, Path(folder))
    elif flags.works == ("training",):
        _train(flags.worker_dir, flags.worker_dir / f"exp-{os.getpid()}", 10**6, _turns())
    else:
        _speak(flags.worker_dir)


if __name__ == "__main__":
    run(parse_flags(Flags))
