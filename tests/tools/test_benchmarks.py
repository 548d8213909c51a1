"""That the benchmark still runs, on tiny sizes. No speed is checked here."""

import importlib
import json
from pathlib import Path

import pytest
import torch

from tests import peers
from tts_core.base.errors import UserError

FOLDER = Path(__file__).parents[2] / "tools/benchmarks"
pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|mel filterbank)")


@pytest.fixture
def run(monkeypatch):
    peers.f5_tts("model")  # or skip, rather than install
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("run")


# Not SpeechTokenizer's row, whose peer builds its discriminators at full size only.
@pytest.mark.parametrize(
    "row",
    ["f5-small-training", "f5-crops-training", "f5-sampling-16", "bigvgan", "lm-decoding-16", "tacotron-training"],
)
def test_a_row_is_printed_and_written(run, row, tmp_path, capsys):
    run.main(run.Flags("cpu", (row,), tiny=True, json=tmp_path / "rows.json"))
    [written] = json.loads((tmp_path / "rows.json").read_text())
    assert written["name"] == row and written["ratio"] == written["ours"] / written["peer"]
    assert (written["data_wait"] is not None) == row.endswith("training")
    header, _, line = capsys.readouterr().out.splitlines()[-3:]
    assert line.startswith(f"| {row} |") and f"| {written['ratio']:.2f} |" in line
    assert line.count("|") == header.count("|")


def test_an_unknown_row_is_refused_before_any_is_run(run, capsys):
    with pytest.raises(UserError, match=r"no row vocos: .* bigvgan"):
        run.main(run.Flags("cpu", ("bigvgan", "vocos")))
    assert not capsys.readouterr().out


def test_the_sides_take_turns_and_each_pays_for_its_own_work(run, tmp_path, monkeypatch):
    """With a clock that only the work moves."""
    measure, steps = importlib.import_module("measure"), []
    monkeypatch.setattr(measure.time, "process_time", lambda: float(sum(cost for cost, _ in steps)))
    setup = measure.Setup(torch.device("cpu"), "tiny", False, False, tmp_path)

    def side(cost, wants_gradients):
        stopwatch = measure.Stopwatch(setup, measure.Repeats(2, 3))
        with torch.set_grad_enabled(wants_gradients):
            for _ in stopwatch.over(range(5), lambda _: 8):
                steps.append((cost, torch.is_grad_enabled()))
        return stopwatch.figures

    _, ours, peer = measure.side_by_side("", setup, lambda: side(1, False), lambda: side(4, True))
    a, b = (1, False), (4, True)
    assert steps == [a, a, b, b, a, b, b, a, a, b]
    assert (ours.per_s, ours.warm_up_s, peer.per_s, peer.warm_up_s) == (8, 2, 2, 8)
    assert torch.is_grad_enabled()
