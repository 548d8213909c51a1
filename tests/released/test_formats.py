"""What users stored still opens. When one of these fails, mend the code: the stored files never change."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import tts_core
from tests.released import forward, stored
from tests.tones import command
from tts_core.checkpoint.bundle import FORMAT_VERSION, read_bundle, write_bundle
from tts_core.checkpoint.store import load_checkpoint
from tts_core.specs.f5 import AlignerSpec, f5_spec_of
from tts_core.specs.speech_lm import LmSpec
from tts_core.specs.tacotron import TacotronSpec

HERE = Path(__file__).parent
FORMATS = sorted(path.name for path in HERE.glob("format_*"))
RUNS = {each: json.loads((HERE / each / "runs.json").read_text()) for each in FORMATS}
ALL_RUNS = [(each, name) for each in FORMATS for name in RUNS[each]]
UPDATES = 12


def with_expected(names):
    return [(each, name) for each in FORMATS for name in names if (HERE / each / f"expected/{name}.npz").exists()]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    return {each: stored.open_copy(HERE / each, tmp_path_factory.mktemp("released") / each) for each in FORMATS}


@pytest.fixture
def folder(copies, format, monkeypatch):
    monkeypatch.chdir(copies[format])  # the runs' flags are relative
    return copies[format]


def checkpoint_of(format, name):
    return HERE / format / f"checkpoints/{name}/checkpoint-{UPDATES}.pt"


def assert_as_stored(found, expected):
    assert found
    for key, array in found.items():
        wanted = expected[key]
        tolerance = 1e-3 * (wanted.std() or abs(wanted).max()) if wanted.dtype.kind == "f" else 0
        np.testing.assert_allclose(array, wanted, rtol=0, atol=tolerance, err_msg=key, strict=True)


def assert_same_pass(name, bundle):
    found = {f"{name}:{key}": array for key, array in forward.forward_pass(bundle).items()}
    assert_as_stored(found, np.load(HERE / "forward.npz"))


def assert_same_weights(bundle, weights):
    torch.testing.assert_close(load_file(bundle / "model.safetensors"), dict(weights), rtol=0, atol=0)


@pytest.mark.parametrize("name", forward.BUNDLES)
def test_a_network_gives_its_stored_forward_pass_and_would_not_with_misread_weights(name):
    bundle = read_bundle(HERE / name)
    assert_same_pass(name, bundle)
    matrices = [key for key, weight in bundle.weights.items() if weight.ndim == 2]
    for key in (matrices[0], matrices[-1]):
        with pytest.raises(AssertionError):
            assert_same_pass(name, replace(bundle, weights={**bundle.weights, key: bundle.weights[key].flip(1)}))


@pytest.mark.parametrize(("format", "name"), with_expected(stored.OUTPUTS))
def test_a_vocoder_tokenizer_lm_or_manifest_gives_its_stored_output(format, name, folder):
    assert_as_stored(stored.outputs(name, folder), np.load(folder / f"expected/{name}.npz"))


@pytest.mark.parametrize(("format", "name"), with_expected(stored.SPEECH))
def test_a_bundle_speaks(format, name, folder):
    result = stored.SPEECH[name](lambda bundle: tts_core.load(f"bundles/{bundle}", device="cpu"))
    assert result.duration_s > 0 and result.audio.isfinite().all() and result.audio.any()


@pytest.mark.parametrize(
    ("name", "spec_of"),
    [
        ("f5_padded", f5_spec_of),
        ("token_f5", f5_spec_of),
        ("f5_aligned/aligner", AlignerSpec.of),
        ("tacotron", TacotronSpec.of),
        ("llm_f5/llm", LmSpec.of),
    ],
)
def test_an_old_config_is_read_with_every_key_that_is_written_today(name, spec_of, tmp_path):
    bundle = read_bundle(HERE / "format_1/bundles" / name)
    assert bundle.blueprint.config == json.loads(json.dumps(spec_of(bundle).blueprint().config))
    write_bundle(tmp_path / "new", bundle)
    assert json.loads((tmp_path / "new/config.json").read_text())["format_version"] == FORMAT_VERSION


@pytest.mark.parametrize(("format", "name"), ALL_RUNS)
def test_a_checkpoint_exports_its_weights_settings_and_files(format, name, folder, tmp_path):
    command("export", "--exp-dir", checkpoint_of(format, name).parent, "--output-dir", tmp_path / "export")
    released = folder / RUNS[format][name]["bundle"]
    assert_same_weights(tmp_path / "export", load_file(released / "model.safetensors"))
    new, old = (read_bundle(each).blueprint for each in (tmp_path / "export", released))
    assert all(new.config.get(key) == old.config.get(key) for key in ("sampling", "reads_prompt", "text"))
    added_at_export = ("llm/", "vocoder/", "lexicon.json")  # the LM's own files are checked with its own run
    assert {file for file in old.files if not file.startswith(added_at_export)} <= set(new.files)


def test_a_checkpoint_exports_its_ema(tmp_path):
    path = checkpoint_of("format_1", "f5_padded")
    command("export", "--checkpoint", path, "--weights", "ema", "--output-dir", tmp_path / "export")
    assert_same_weights(tmp_path / "export", torch.load(path)["model_ema"])
    torch.save(torch.load(path) | {"batch_idx_train": 1000}, tmp_path / "checkpoint-1000.pt")
    command("export", "--exp-dir", tmp_path, "--output-dir", tmp_path / "default")  # a long run does so unasked
    assert_same_weights(tmp_path / "default", torch.load(path)["model_ema"])


@pytest.mark.parametrize(("format", "name"), ALL_RUNS)
def test_a_run_goes_on_where_it_stopped(format, name, folder):
    exp_dir, rate = folder / "checkpoints" / name, 1e-4
    stored.train(RUNS[format][name], "--exp-dir", exp_dir, "--max-steps", UPDATES + 1, "--base-lr", rate)
    old, new = torch.load(checkpoint_of(format, name)), torch.load(exp_dir / f"checkpoint-{UPDATES + 1}.pt")
    assert (new["epochs_done"], new["batches_done"]) > (old["epochs_done"], old["batches_done"])

    for role, optimizer in (("model", "optimizer"), ("discriminator", "discriminator_optimizer")):
        if role not in old:
            continue
        assert list(new[role]) == list(old[role])  # an optimizer's state finds its weight by order alone
        moves = [(new[role][key] - weight).float().abs().max() for key, weight in old[role].items()]
        assert 0 < torch.stack(moves).median() < 3 * rate
        adams = {index: state for index, state in old[optimizer]["state"].items() if "exp_avg_sq" in state}
        assert adams
        for index, before in adams.items():
            after = new[optimizer]["state"][index]
            assert after["step"] == before["step"] + 1
            assert (after["exp_avg_sq"] >= 0.99 * before["exp_avg_sq"]).all()
    for average in old.keys() & {"model_avg", "model_ema"}:  # neither takes a sample at this update
        torch.testing.assert_close(new[average], old[average], rtol=0, atol=0)


@pytest.mark.parametrize("format", ["format_2"])
def test_a_distilled_run_goes_on_with_its_teacher(format, folder, tmp_path):
    shutil.copy(HERE / "distilled_run/checkpoint-2.pt", tmp_path)
    command("distill", *stored.DISTILLING.split(), "--exp-dir", tmp_path, "--max-steps", 3)
    states = load_checkpoint(tmp_path / "checkpoint-3.pt")["optimizer"]["state"].values()
    assert max(state["step"] for state in states) == 3


@pytest.mark.parametrize("format", FORMATS)
def test_named_sizes_keep_their_shapes(format):
    now = json.loads(json.dumps(stored.named_sizes()))
    for model, sizes in json.loads((HERE / format / "sizes.json").read_text()).items():
        for name, size in sizes.items():
            assert size.items() <= now[model][name].items(), (model, name)
