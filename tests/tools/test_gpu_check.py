"""The runner behind tools/gpu_check.sh, on small commands. Its full rehearsal is too long for the suite."""

import importlib
import json
import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import soundfile

from tests import ranks, tones
from tools.gpu_check import benchmark, testing
from tools.gpu_check.config import ROOT, Flags, Machine
from tools.gpu_check.main import check
from tools.gpu_check.records import Record, Records
from tools.gpu_check.runner import UNFINISHED, Part, Runner, select
from tts_core.base.errors import UserError

CARD, NO_CARD = Machine(("Some GPU",), "2.11"), Machine((), "2.14")
BRIEFLY = 0.01  # minutes


def shell(name, script, after=(), **options):
    """A part that runs in the output folder."""
    return Part(name, lambda run: run.call(["sh", "-c", script], run.log_path.parents[1], **options), after)


def run(folder, all_parts, machine=CARD, **flags):
    return Runner(all_parts, Flags(folder, **flags), machine, Records(folder, "cuda"), lambda: None).run()


def statuses(folder, names):
    return [Records(folder, "cuda")[name].status for name in names]


def test_the_rest_goes_on_after_a_failure_and_a_rerun_does_only_what_is_left(tmp_path):
    parts = [
        shell("a", "echo the cause; test -f mended"),
        shell("b", "echo b >>ran", after=("a",)),
        shell("c", "echo c >>ran"),
        Part("d", lambda run: (tmp_path / "mended").read_text()),
    ]
    assert run(tmp_path, parts) == 1
    assert statuses(tmp_path, "abcd") == ["failed", "waiting", "done", "failed"]
    assert "the cause\n" in (tmp_path / "logs/a.log").read_text()
    assert "FileNotFoundError" in (tmp_path / "logs/d.log").read_text()
    (tmp_path / "mended").touch()
    assert run(tmp_path, parts) == 0
    assert (tmp_path / "ran").read_text().split() == ["c", "b"]


def test_a_part_that_runs_again_takes_the_results_built_on_it_along(tmp_path):
    parts = [shell("a", "true"), shell("b", "true", after=("a",)), shell("c", "true", after=("b",)), shell("d", "true")]
    assert run(tmp_path, parts) == 0
    (tmp_path / "parts/a.json").unlink()
    assert run(tmp_path, parts, parts=("a",)) == 0
    assert statuses(tmp_path, "abcd") == ["done", "not run", "not run", "done"]


def test_a_long_part_is_stopped_with_its_children_and_resumes(tmp_path):
    script = "test -f saved && exit; trap 'touch saved; exit 75' TERM; (trap '' TERM; exec sleep 999 3>held) & wait"
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    parts = [shell("long", script, clock="wall_s"), shell("next", "true")]
    assert run(tmp_path, parts, part_minutes=BRIEFLY) == UNFINISHED
    assert statuses(tmp_path, ["long", "next"]) == ["stopped", "done"]
    os.set_blocking(held, True)
    assert os.read(held, 1) == b""  # the child has gone
    os.close(held)
    spent_s = Records(tmp_path, "cuda")["long"].figures["wall_s"]
    assert run(tmp_path, parts) == 0
    assert Records(tmp_path, "cuda")["long"].figures["wall_s"] > spent_s > 0


def test_a_command_that_has_used_its_budget_is_asked_to_save(tmp_path):
    script = "trap 'touch saved; exit 75' TERM; sleep 999 & wait"
    assert run(tmp_path, [shell("train", script, accept=(75,), budget_s=60 * BRIEFLY)]) == 0
    assert (tmp_path / "saved").exists()


def test_no_part_starts_after_max_minutes(tmp_path):
    parts = [shell("a", f"sleep {60 * BRIEFLY}"), shell("b", "true")]
    assert run(tmp_path, parts, max_minutes=BRIEFLY) == UNFINISHED
    assert statuses(tmp_path, "ab") == ["done", "not run"]


def test_parts_are_chosen_by_name_or_prefix():
    def chosen(*words):
        return [part.name for part in select(benchmark.parts(Flags(Path())), words)]

    in_their_own_order = ["bench-f5-sampling-1", "bench-lm-decoding-1", "bench-lm-decoding-16"]
    assert chosen("bench-lm", "bench-f5-sampling-1") == in_their_own_order
    with pytest.raises(UserError, match=r"no part starts with lm: .* bench-lm-decoding-1,"):
        chosen("lm")


@pytest.fixture
def hears_ctrl_c():
    """A pytest that a shell has started in the background ignores it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_stopped_tests_go_on_with_those_that_are_left(tmp_path, hears_ctrl_c):
    (tmp_path / "test_some.py").write_text(
        "import os, pathlib, signal, time\n"
        "here = pathlib.Path(__file__).parent\n"
        "def test_wrong():\n"
        "    raise ValueError('the cause')\n"
        "def test_a():\n"
        "    (here / 'once').mkdir()\n"
        "def test_a_slow_one():\n"
        "    if not (here / 'began').exists():\n"
        "        (here / 'began').touch()\n"
        f"        os.kill({os.getpid()}, signal.SIGINT)\n"
        "        time.sleep(999)\n"
    )
    parts = [Part("tests", partial(testing.run_pytest, [str(tmp_path / "test_some.py")]))]
    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, parts)
    assert statuses(tmp_path, ["tests"]) == ["stopped"]
    assert "ValueError: the cause" in (tmp_path / "logs/tests.log").read_text()
    assert run(tmp_path, parts) == 1
    record = Records(tmp_path, "cuda")["tests"]
    assert list(record.figures["outcomes"].values()) == ["failed", "passed", "passed"]
    assert "1 of 3 tests" in record.note


def test_every_row_of_the_benchmark_has_a_target(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools/benchmarks")
    assert list(benchmark.TARGETS) == list(importlib.import_module("run").ROWS)


def test_missing_inputs_are_named_and_one_card_skips_nccl(tmp_path):
    assert check(Flags(tmp_path, parts=("nccl",)), CARD) == 0
    assert check(Flags(tmp_path, dl_dir=tmp_path / "empty", parts=("festvox",)), CARD) == UNFINISHED
    page = (tmp_path / "performance.md").read_text()
    assert "| nccl | skipped since it needs two cards |" in page
    assert f"waiting for the corpus: there is no {tmp_path}/empty/festvox-ru/" in page and "--fetch True" in page
    with pytest.raises(UserError, match="is from --device cuda"):
        check(Flags(tmp_path, "cpu"), NO_CARD)


def leave_results_of_a_gpu(folder):
    """Made-up figures and speech, as if all but the scoring had run. There is no work/."""
    row = {"unit": "frames/s", "ours": 3000, "peer": 1000, "ratio": 3, "data_wait": 0.01, "peer_peak_gib": 10}
    row |= {"ours_warm_up_s": 20, "peer_warm_up_s": 1}
    figures = {
        "bench-f5-base-training": row | {"ours_peak_gib": 7},
        "bench-f5-small-training": row | {"ours_peak_gib": 8},
        "festvox-prepare": {"wall_s": 30},
        "festvox-aligner": {"wall_s": 40},
        "festvox-train-aligned": {"wall_s": 200, "loop_s": 150, "updates": 3000},
        "festvox-speak-aligned": {"wall_s": 12},
    }
    records = Records(folder, "cuda")
    for name, values in figures.items():
        records[name] = Record("cuda", "done", "", str(CARD), 1, values)
    records["tests"] = Record("cuda", "failed", "(1 of 2 tests)", str(CARD), 1)
    speech = folder / "speech/aligned"
    (speech / "floor").mkdir(parents=True)
    for path in (speech / "one.wav", speech / "floor/one.wav"):
        soundfile.write(path, tones.speak("мама"), 24000)
    result = {"id": "one", "text": "мама", "status": "ok", "companions": ["floor"]}
    (speech / "results.jsonl").write_text(json.dumps(result))


def test_a_folder_that_has_moved_to_a_machine_without_a_card_is_scored_there(tmp_path, tiny_model):
    there, here = tmp_path / "there", tmp_path / "here"
    leave_results_of_a_gpu(there)
    flags = Flags(there, asr=str(tmp_path / "absent"), parts=("festvox-score-aligned",))
    assert check(flags, CARD) == UNFINISHED
    assert "waiting for the recogniser" in (there / "performance.md").read_text()
    shutil.move(there, here)
    before = {path: path.read_text() for path in here.glob("parts/*") if "score" not in path.name}

    command = [ROOT / "tools/gpu_check.sh", "--output-dir", "here", "--asr", tiny_model(always_a=True)]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=ranks.TIMEOUT_S)
    assert done.returncode == 1, done.stdout + done.stderr  # for the tests that failed on the GPU
    assert before == {path: path.read_text() for path in before}
    page = (here / "performance.md").read_text()
    for line in (
        "\nSome GPU, torch 2.11. The targets",
        "| `f5-base-training` | frames/s | 3,000 | 1,000 | 3.00 | 2.5x, in 75% of its memory | yes | 7.00 / 10.00 |",
        "| 3.00 | 2.5x, in 75% of its memory | no | 8.00 / 10.00 |",
        "| `aligned` | 240 | 40 | 50 | 3,000 | 12 | 100.0% | 100.0% | a CER of 4% in 300 s | no |",
        "| bench-bigvgan | waiting for a CUDA card",
    ):
        assert line in page
