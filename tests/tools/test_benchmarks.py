"""That the benchmark still runs, on tiny sizes. No speed is checked here."""

import importlib
import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests import peers
from tts_core.errors import UserError

FOLDER = Path(__file__).parents[2] / "tools/benchmarks"
pytestmark = pytest.mark.filterwarnings("ignore:.*(deprecated|mel filterbank)")


@pytest.fixture
def run(monkeypatch):
    peers.f5_tts("model")  # or skip, rather than install
    monkeypatch.syspath_prepend(FOLDER)
    run = importlib.import_module("run")
    once = sys.modules["measure"].Repeats(0, 1)

    def shrink(module, **sizes):
        monkeypatch.setitem(module.SIZES, "cpu", module.SIZES["cpu"]._replace(**sizes))

    f5 = replace(run.f5_sampling.SIZES["cpu"].arch, dim=32, depth=1, heads=1, text_dim=8)
    shrink(run.f5_training, depth=1, batch_frames=50, durations_s=(0.3, 0.5), num_cuts=9, repeats=once)
    shrink(run.f5_sampling, arch=f5, prompt_s=0.1, new_s=(0.1, 0.2), repeats={16: once})
    shrink(run.vocoding, arch=run.vocoding.BigVGANArchitecture(64), durations_s=(0.05, 0.1), repeats=once)
    monkeypatch.setattr(run.lm_decoding, "QWEN", run.lm_decoding.QWEN | {"hidden_size": 28, "intermediate_size": 8})
    shrink(run.lm_decoding, num_layers=1, num_text_ids=9, num_speech_ids=9, prompt_ids=(1, 3), repeats={16: once})
    shrink(run.tacotron_training, batch_size=2, durations_s=(0.3, 0.4), num_cuts=9, repeats=once)
    return run


# Not SpeechTokenizer's row, whose peer builds its discriminators at full size only.
@pytest.mark.parametrize(
    "row", ["f5-small-training", "f5-sampling-16", "bigvgan", "lm-decoding-16", "tacotron-training"]
)
def test_a_row_is_printed_and_written(run, row, tmp_path, capsys):
    run.main(run.Flags("cpu", (row,), json=tmp_path / "rows.json"))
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
