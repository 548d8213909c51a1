"""What users stored in format 1 still opens. When one of these fails, mend the code: format_1/ never changes."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.released import stored
from tests.tones import command

RELEASED = Path(__file__).with_name("format_1")
RUNS = json.loads((RELEASED / "runs.json").read_text())
BUNDLES = sorted(path.stem for path in RELEASED.glob("expected/*.npz") if path.stem != "manifests")
UPDATES = 12


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    return stored.open_copy(RELEASED, tmp_path_factory.mktemp("released") / "format_1")


@pytest.fixture
def folder(copy, monkeypatch):
    monkeypatch.chdir(copy)  # the runs' flags are relative
    return copy


def checkpoint_of(name):
    return RELEASED / f"checkpoints/{name}/checkpoint-{UPDATES}.pt"


def assert_as_stored(arrays, name):
    for key, expected in np.load(RELEASED / f"expected/{name}.npz").items():
        tolerance = 1e-3 * expected.std() if expected.dtype.kind == "f" and expected.size else 0
        found = arrays[key]
        if (name, key) == ("vocos", "mel"):
            # This is the mel of a pure tone. Its faintest bands hold the FFT's rounding, which differs between CPUs.
            rounding = np.finfo(np.float32).eps * np.exp(expected.max())
            found = np.where(abs(np.exp(found) - np.exp(expected)) <= rounding, expected, found)
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance, err_msg=key, strict=True)


def assert_same_weights(bundle, weights):
    torch.testing.assert_close(load_file(bundle / "model.safetensors"), dict(weights), rtol=0, atol=0)


@pytest.mark.parametrize("name", BUNDLES)
def test_a_bundle_gives_its_stored_output(name, folder, tmp_path):
    assert_as_stored(stored.outputs(name, folder, tmp_path), name)


def test_manifests_load_with_their_features_and_custom_fields(folder):
    assert_as_stored(stored.manifest_arrays(folder), "manifests")


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_exports_its_weights_and_files(name, folder, tmp_path):
    command("export", "--exp-dir", checkpoint_of(name).parent, "--output-dir", tmp_path / "export")
    released = folder / RUNS[name]["bundle"]
    assert_same_weights(tmp_path / "export", load_file(released / "model.safetensors"))
    for file in json.loads((released / "config.json").read_text())["files"]:
        assert (tmp_path / "export" / file).is_file() or file.startswith("llm/"), file


def test_a_checkpoint_exports_its_ema(tmp_path):
    path = checkpoint_of("f5_padded")
    command("export", "--checkpoint", path, "--weights", "ema", "--output-dir", tmp_path / "export")
    assert_same_weights(tmp_path / "export", torch.load(path)["model_ema"])


@pytest.mark.parametrize("name", RUNS)
def test_a_run_goes_on_where_it_stopped(name, folder, caplog):
    exp_dir, rate = folder / "checkpoints" / name, 1e-4
    stored.train(RUNS[name], "--exp-dir", exp_dir, "--max-steps", UPDATES + 1, "--base-lr", rate)
    assert not [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    old, new = torch.load(checkpoint_of(name)), torch.load(exp_dir / f"checkpoint-{UPDATES + 1}.pt")
    assert (new["epochs_done"], new["batches_done"]) > (old["epochs_done"], old["batches_done"])

    for role, optimizer in (("model", "optimizer"), ("discriminator", "discriminator_optimizer")):
        if role not in old:
            continue
        assert list(new[role]) == list(old[role])  # an optimizer's state finds its weight by order alone
        moves = [(new[role][key] - weight).float().abs().max() for key, weight in old[role].items()]
        assert 0 < torch.stack(moves).median() < 3 * rate
        assert old[optimizer]["state"]
        for index, before in old[optimizer]["state"].items():
            after = new[optimizer]["state"][index]
            assert after["step"] == before["step"] + 1
            assert (after["exp_avg_sq"] >= 0.99 * before["exp_avg_sq"]).all()
    for average in old.keys() & {"model_avg", "model_ema"}:  # neither takes a sample at this update
        torch.testing.assert_close(new[average], old[average], rtol=0, atol=0)


def test_named_sizes_keep_their_shapes():
    now = json.loads(json.dumps(stored.named_sizes()))
    for model, sizes in json.loads((RELEASED / "sizes.json").read_text()).items():
        for name, size in sizes.items():
            assert size.items() <= now[model][name].items(), (model, name)
