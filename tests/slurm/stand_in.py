"""A recipe with a real one's header, whose stages only say where they ran. Also its train.py, which needs no torch."""

import os
import signal
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]

NOTE = """
note() {
  echo "$1 ${SLURM_JOB_PARTITION:-} gpus=${SLURM_GPUS_ON_NODE:-0} tasks=${SLURM_NTASKS:-1} ${TTS_CORE_SHARD:-}" \\
    >>"$notes"
  while [[ -e hold-$1 || -e hold-$1-${SLURM_ARRAY_TASK_ID:-} ]]; do sleep 0.1; ((SECONDS < 900)); done
}
"""
PREPARE = """
if stage 0 "Download"; then note download; fi
if stage 1 "Manifests"; then note manifests; fi
if stage 2 "Tokens" gpu array; then note tokens; fi
if stage 3 "Vocabulary"; then note vocabulary; fi
"""
RUN = """
if stage 1 "Prepare"; then ./prepare.sh --notes "$notes"; fi
if stage 2 "Train" gpu; then note train; launch train.py ${rest[@]+"${rest[@]}"}; fi
if stage 3 "Export"; then note export; fi
if stage 4 "Infer" gpu; then note infer; fi
if stage 5 "Score" gpu; then note score; fi
"""


def write(tmp_path, train=None):
    folder = tmp_path / "my $recipes" / "stand-in"
    folder.mkdir(parents=True)
    for name, stages in (("prepare.sh", PREPARE), ("run.sh", RUN)):
        header = (ROOT / "egs/demo/TTS/f5_tts" / name).read_text().split("# Options")[0]
        options = '# Options\nstage=0\nstop_stage=5\nnotes=notes\nparse_options "$@"\n'
        (folder / name).write_text(header + options + NOTE + stages)
        (folder / name).chmod(0o755)
    (folder / "train.py").write_text(train or Path(__file__).read_text())
    (folder / "notes").touch()
    return folder


def notes(folder, name="notes"):
    return [line.strip() for line in (folder / name).read_text().splitlines()]


def steps(folder):
    """The first word of each note."""
    return [line.split()[0] for line in notes(folder)]


def note(text):
    with Path("notes").open("a") as file:
        print(text, file=file)


def train(mode="finish", *args):
    """Like the training loop, as far as a shell or Slurm can tell."""
    if mode == "finish" or "SLURM_RESTART_COUNT" in os.environ:
        return note(" ".join(["finished", *args]))
    if mode == "fail":
        sys.exit(3)
    signals = []
    if mode == "save":  # else it is starting up, or synthesizing
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            signal.signal(number, lambda got, _: signals.append(got))
    signal.alarm(900)  # in case the tests are killed
    note("running")
    while not signals:
        time.sleep(0.1)
    time.sleep(0.5)
    note("saved")
    sys.exit(75)


if __name__ == "__main__":
    train(*sys.argv[1:])
