from dataclasses import asdict

import pytest
import torch

from tests import tiny_tacotron
from tests.checkpoint.parts import assert_same, command, refusal, tiny_bundle
from tts_core.checkpoint.export import bundle_of_run
from tts_core.checkpoint.store import load_checkpoint, save_checkpoint
from tts_core.pretrained.config import Hints
from tts_core.pretrained.f5.read import read_pretrained


@pytest.fixture
def exp_dir(tmp_path):
    """Files with no model_avg, whose weights are the square of their number."""
    for number in range(1, 5):
        model = {"module.weight": torch.full((2,), number**2.0), "module.count": torch.tensor(number)}
        for name in (f"epoch-{number}.pt", f"checkpoint-{50 * number}.pt"):
            torch.save({"model": model, "average_period": 0, "batch_idx_train": 50 * number}, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize(
    ("flags", "name", "mean", "count"),
    [
        ("--epoch 4 --avg 2", "epoch-4-avg-2.pt", 12.5, 4),
        ("--epoch 4 --avg 4", "epoch-4-avg-4.pt", 7.5, 4),
        ("--epoch 3 --avg 1", "epoch-3-avg-1.pt", 9.0, 3),
        ("--iter 170 --avg 2", "checkpoint-170-avg-2.pt", 6.5, 3),
        ("--iter 200 --avg 4", "checkpoint-200-avg-4.pt", 7.5, 4),
    ],
)
def test_plain_mean(exp_dir, flags, name, mean, count):
    command("average", "--exp-dir", exp_dir, *flags.split())
    assert_same(
        load_checkpoint(exp_dir / name)["model"], {"weight": torch.full((2,), mean), "count": torch.tensor(count)}
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--epoch 4 --avg 5", "--avg 5 is too many"),
        ("--iter 120 --avg 3", "--avg 3 is too many"),
        ("--epoch 4 --avg 0", "at least 1"),
        ("--epoch 5 --avg 2", "epoch-5.pt does not exist"),
        ("--epoch 4 --iter 200 --avg 2", "either"),
        ("--epoch 4 --avg 3", "epoch-2.pt holds another model"),
    ],
)
def test_bad_windows(exp_dir, capsys, flags, message):
    torch.save({"model": {"weight": torch.ones(1), "count": torch.tensor(2)}}, exp_dir / "epoch-2.pt")
    assert message in refusal(capsys, "average", "--exp-dir", exp_dir, *flags.split())
    assert not list(exp_dir.glob("*avg*"))


def test_an_average_that_icefall_made_is_not_overwritten(exp_dir, capsys):
    args, theirs = ("average", "--exp-dir", exp_dir, "--epoch", 4, "--avg", 2), exp_dir / "epoch-4-avg-2.pt"
    command(*args)
    command(*args)
    torch.save({"model": {}}, theirs)
    assert "another trainer's average" in refusal(capsys, *args)
    assert load_checkpoint(theirs) == {"model": {}}


def test_our_average_still_describes_its_model(tmp_path):
    bundle = tiny_bundle()
    for number in (1, 2):
        weights = {name: (4 * number - 5) * weight for name, weight in bundle.weights.items()}
        save_checkpoint(tmp_path / f"epoch-{number}.pt", {"model": weights, "blueprint": asdict(bundle.blueprint)})
    command("average", "--exp-dir", tmp_path, "--epoch", 2, "--avg", 2)
    found = read_pretrained(str(tmp_path / "epoch-2-avg-2.pt"), Hints())
    assert found.spec.blueprint() == bundle.blueprint
    torch.testing.assert_close(found.weights, dict(bundle.weights))


@pytest.mark.parametrize(("changed_at", "mean"), [(0, 3.5), (3, 5.0), (6, 6.0)])
def test_an_export_does_not_average_across_a_change_of_reduction_factor(tmp_path, changed_at, mean):
    for number in range(7):
        model = {"weight": torch.tensor(float(number)), "reduction": torch.tensor(1 + (number < changed_at))}
        blueprint = {"config": tiny_tacotron.tiny_bundle().blueprint.config, "files": {}}
        content = {"model": model, "batch_idx_train": 2000 + number, "epochs_done": 0, "blueprint": blueprint}
        save_checkpoint(tmp_path / f"checkpoint-{2000 + number}.pt", content)
    assert bundle_of_run(tmp_path, "average", 6).weights["weight"] == pytest.approx(mean)
