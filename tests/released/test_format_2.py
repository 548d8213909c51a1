"""What users stored in format 2 still opens. When one of these fails, mend the code: format_2/ never changes."""

import json
import logging
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tests.released import stored
from tests.tones import command

RELEASED = Path(__file__).with_name("format_2")
RUNS = json.loads((RELEASED / "runs.json").read_text())
UPDATES = 12


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return stored.open_copy(RELEASED, tmp_path_factory.mktemp("released") / "format_2")


@pytest.mark.parametrize("name", sorted(path.stem for path in RELEASED.glob("expected/*.npz")))
def test_a_bundle_or_manifest_gives_its_stored_output(name, folder, tmp_path):
    found = stored.manifest_arrays(folder) if name == "manifests" else stored.outputs(name, folder, tmp_path)
    for key, expected in np.load(RELEASED / f"expected/{name}.npz").items():
        tolerance = 1e-3 * expected.std() if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(found[key], expected, rtol=0, atol=tolerance, err_msg=key, strict=True)


@pytest.mark.parametrize("name", RUNS)
def test_a_checkpoint_exports_its_weights_and_settings(name, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)  # the runs' paths are relative
    command("export", "--exp-dir", RELEASED / "checkpoints" / name, "--output-dir", tmp_path / "export")
    bundles = tmp_path / "export", folder / RUNS[name]["bundle"]
    torch.testing.assert_close(*(load_file(each / "model.safetensors") for each in bundles), rtol=0, atol=0)
    new, old = (json.loads((each / "config.json").read_text()) for each in bundles)
    assert old["format_version"] == 2
    assert all(new.get(key) == old.get(key) for key in ("sampling", "reads_prompt", "text"))


@pytest.mark.parametrize("name", RUNS)
def test_a_run_goes_on_where_it_stopped(name, folder, caplog, monkeypatch):
    monkeypatch.chdir(folder)
    exp_dir, rate = folder / "checkpoints" / name, 1e-4
    stored.train(RUNS[name], "--exp-dir", exp_dir, "--max-steps", UPDATES + 1, "--base-lr", rate)
    assert not [record.message for record in caplog.records if record.levelno >= logging.WARNING]
    old = torch.load(RELEASED / f"checkpoints/{name}/checkpoint-{UPDATES}.pt")
    new = torch.load(exp_dir / f"checkpoint-{UPDATES + 1}.pt")
    assert list(new["model"]) == list(old["model"])  # an optimizer's state finds its weight by order alone
    moves = [(new["model"][key] - weight).float().abs().max() for key, weight in old["model"].items()]
    assert 0 < torch.stack(moves).median() < 3 * rate
    steps = [max(state["step"] for state in each["optimizer"]["state"].values()) for each in (old, new)]
    assert steps == [UPDATES, UPDATES + 1]
