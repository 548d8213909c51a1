"""icefall's --exp-dir, --epoch, --iter and --avg."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pytest

from tests import tones
from tests.checkpoint.parts import assert_same, command, refusal
from tts_core.checkpoint.average import average
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.store import load_checkpoint
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.recipe import InferFlags, parse_flags, run_inference


def train(tone_data, exp_dir, epochs):
    """Two updates make an epoch."""
    for split in ("train", "valid"):
        cuts = islice(read_cuts(manifest_path(tone_data / "fbank", split)), 4)
        write_cuts(manifest_path(exp_dir / "fbank", split), cuts)
    flags = "--max-steps None --save-every-n 2 --average-period 1 --num-buckets 1 --oom-check False"
    more = "--vocoder griffin-lim --default-num-steps 1 --decoder-dim 16 --max-cuts 2"
    tones.train_f5(
        exp_dir / "fbank",
        exp_dir,
        "--tokens",
        tone_data / "lang/tokens.txt",
        "--num-epochs",
        epochs,
        *flags.split(),
        *more.split(),
    )


@pytest.fixture(scope="module")
def trained(tone_data, tmp_path_factory):
    train(tone_data, folder := tmp_path_factory.mktemp("run"), 5)
    return folder


@pytest.fixture
def exp(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(trained, Path("exp"))


def exported(*flags):
    command("export", *flags)
    return read_bundle("exp/export").weights


def weights(name):
    return load_checkpoint(Path("exp", name))["model"]


def test_a_chosen_checkpoint_stands_until_the_run_is_trained_further(exp, tone_data):
    assert_same(exported("--epoch", 4, "--iter", 3), weights("checkpoint-2.pt"))
    assert_same(exported("--epoch", 2), weights("epoch-2.pt"))
    assert_same(exported("--weights", "last"), weights("epoch-5.pt"))
    mean = average(exp, "epoch", 4, 2)["model"]
    assert_same(exported("--epoch", 4, "--iter", 0, "--avg", 2), mean)
    train(tone_data, exp, 5)
    assert_same(exported(), mean)
    train(tone_data, exp, 6)
    assert_same(exported(), weights("epoch-6.pt"))
    assert not list(exp.glob("*-avg-*")) and not list(exp.glob("*set-aside*"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epoch 9", "The newest epoch files: 1, 2, 3, 4, 5"),
        ("--iter 1", "checkpoint-1.pt does not exist"),
        ("--epoch 2 --avg 3", "too many"),
        ("--epoch 2 --avg 2 --weights last", "give --avg for an average"),
        ("--epoch 2 --checkpoint exp/epoch-1.pt", "do not go with"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused(exp, capsys, flags, message):
    assert message in refusal(capsys, "export", *flags.split())


def test_infer_dist_speaks_as_that_export_would_into_a_folder_of_its_own(exp):
    Path("cuts_test.txt").write_text("abc de.\n")
    defaults = InferFlags(model="exp/export", input=Path("cuts_test.txt"), output_dir=Path("exp/infer/test"))
    choice = ["--epoch", "4", "--avg", "2"]
    run_inference(parse_flags(InferFlags, defaults, ["--exp-dir", "exp", *choice]))
    assert not (exp / "export").exists()
    for flags, is_same in ((choice, True), (["--epoch", "1"], False)):
        command("export", *flags)
        run_inference(parse_flags(InferFlags, defaults, []))
        [ours], [usual] = (list((exp / "infer" / name).glob("*.wav")) for name in ("test-epoch-4-avg-2", "test"))
        assert (ours.read_bytes() == usual.read_bytes()) == is_same


def test_the_search_names_the_choice_with_the_best_score(exp, tiny_model, capsys):
    grid = "--epochs", 1, 5, "--avgs", 0, 3
    command("search-checkpoints", *grid, "--asr", tiny_model(), "--measure", "cer", "--device", "cpu")
    scores = {path.parent.name: json.loads(path.read_text()) for path in exp.glob("infer/*/score.json")}
    assert scores.keys() == {"valid-epoch-1", "valid-epoch-5", "valid-epoch-5-avg-3"}
    assert {each["num_utterances"] for each in scores.values()} == {3}
    _, *advice = capsys.readouterr().out.splitlines()[-1].split()
    named = "valid-" + "-".join(word.lstrip("-") for word in advice[3:])
    assert scores[named]["cer"] == min(rates := [each["cer"] for each in scores.values()]) < max(rates)
    command(*advice)
