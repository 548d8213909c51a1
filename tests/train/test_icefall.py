"""Our checkpoints, as icefall reads them. It is not on PyPI, so only one of these tests can run its own code."""

import importlib.util
import os
from pathlib import Path

import pytest
import torch

from tests.train import toy
from tts_core.checkpoint.average import write_average
from tts_core.checkpoint.store import load_checkpoint

PROGRESS = {"batch_idx_train", "best_train_loss", "best_train_epoch", "best_valid_loss", "best_valid_epoch"}


@pytest.fixture
def trained(tmp_path):
    """The weights of a run in tmp_path."""
    return toy.run(tmp_path, "--max-steps None --num-epochs 4 --save-every-n 5").model.state_dict()


def new_run():
    model, model_avg = (toy.Toy(toy.Flags(), None).model for _ in range(2))
    return model, model_avg, torch.optim.AdamW(model.parameters())


def our_average(exp_dir):
    return load_checkpoint(write_average(exp_dir, "epoch", 4, 3))["model"]


def test_a_checkpoint_has_icefalls_layout_and_running_average(trained, tmp_path):
    start, end = (torch.load(tmp_path / f"epoch-{epoch}.pt", weights_only=True) for epoch in (1, 4))
    model, _, optimizer = parts = new_run()
    for key, part in zip(("model", "model_avg", "optimizer"), parts, strict=True):
        part.load_state_dict(end[key])
    torch.testing.assert_close(model.state_dict(), trained)
    assert end["cur_epoch"] == 4 and len(optimizer.state) == 4 and end.keys() >= PROGRESS

    # icefall takes model_avg for the mean of all samples so far, of which there is one each average_period.
    before, after = (each["batch_idx_train"] // each["average_period"] for each in (start, end))
    for name, ours in our_average(tmp_path).items():
        mean = (after * end["model_avg"][name] - before * start["model_avg"][name]) / (after - before)
        torch.testing.assert_close(ours, mean.to(ours.dtype))


@pytest.mark.skipif("ICEFALL_ROOT" not in os.environ, reason="set ICEFALL_ROOT to a checkout of icefall")
def test_icefall_loads_and_averages_our_checkpoints(trained, tmp_path):
    spec = importlib.util.spec_from_file_location("theirs", Path(os.environ["ICEFALL_ROOT"]) / "icefall/checkpoint.py")
    spec.loader.exec_module(icefall := importlib.util.module_from_spec(spec))
    model, model_avg, optimizer = new_run()
    rest = icefall.load_checkpoint(tmp_path / "epoch-4.pt", model, model_avg, optimizer, strict=True)
    torch.testing.assert_close(model.state_dict(), trained)
    assert rest["cur_epoch"] == 4 and len(optimizer.state) == 4 and rest.keys() >= PROGRESS

    theirs = icefall.average_checkpoints_with_averaged_model(tmp_path / "epoch-1.pt", tmp_path / "epoch-4.pt")
    torch.testing.assert_close(our_average(tmp_path), theirs, check_dtype=False)
    assert icefall.average_checkpoints(icefall.find_checkpoints(tmp_path)[:2]).keys() == theirs.keys()
