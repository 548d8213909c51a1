import os
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse import CutSet
from lhotse.dataset import DynamicBucketingSampler
from lhotse.testing.dummies import dummy_cut

from tests.checkpoint.parts import assert_same
from tts_core.base.errors import UserError
from tts_core.checkpoint.store import (
    DamagedCheckpoint,
    load_checkpoint,
    map_checkpoint,
    newest_checkpoint,
    prune,
    save_checkpoint,
)


def save(path, update=1):
    save_checkpoint(path, {"model": {"weight": torch.arange(64.0)}, "batch_idx_train": update})
    return path


@pytest.mark.filterwarnings("ignore:.*eagerly read CutSet")
@pytest.mark.parametrize("lazy", [False, True])
def test_loads_what_icefall_keeps_beside_the_weights(tmp_path, lazy):
    cuts = CutSet([dummy_cut(number, duration=1 + number) for number in range(8)])
    sampler = DynamicBucketingSampler(cuts, max_duration=20, num_buckets=2)
    next(iter(sampler))
    values = {
        "sampler": sampler.state_dict(),
        "env_info": {"torch-version": torch.__version__},
        "best_valid_loss": np.float64(0.5),
        "frames": np.int64(3),
        "device": torch.device("cuda", 1),
    }
    torch.save({**values, "exp_dir": Path("exp/f5")}, tmp_path / "epoch-1.pt")
    loaded = load_checkpoint(tmp_path / "epoch-1.pt", lazy)
    assert os.fspath(loaded.pop("exp_dir")) == "exp/f5"
    assert loaded == values


def test_code_in_a_file_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "epoch-1.pt")
    with pytest.raises(UserError, match=r"os.makedirs, which is not safe to load"):
        load_checkpoint(tmp_path / "epoch-1.pt")
    assert not (tmp_path / "ran").exists()


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    return save(tmp_path_factory.mktemp("store") / "epoch-1.pt")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data(), st.sampled_from([load_checkpoint, map_checkpoint, lambda path: newest_checkpoint(path.parent)[1]]))
def test_damage_is_noticed_unless_it_is_harmless(intact, data, load):
    content, path = bytearray(intact.read_bytes()), intact.parent / "damaged/epoch-1.pt"
    path.parent.mkdir(exist_ok=True)
    place = data.draw(st.integers(0, len(content) - 1))
    if data.draw(st.booleans(), "truncate"):
        del content[place:]
    else:
        content[place] ^= 1 << data.draw(st.integers(0, 7))
    path.write_bytes(content)
    try:
        loaded = load(path)
    except UserError as error:
        assert f"{path} is damaged" in str(error)
    else:
        assert_same(loaded, load_checkpoint(intact))


@pytest.mark.parametrize(("offset", "bit"), [(10, 8), (38, 16)], ids=["compressed", "a folder"])
def test_a_tensor_mislabelled_in_the_archives_index(intact, tmp_path, offset, bit):
    content = bytearray(intact.read_bytes())
    content[content.rfind(b"PK\1\2", 0, content.rfind(b"/data/0")) + offset] ^= bit
    (tmp_path / "epoch-1.pt").write_bytes(content)
    with pytest.raises(DamagedCheckpoint):
        load_checkpoint(tmp_path / "epoch-1.pt")


@pytest.mark.parametrize(("content", "message"), [([1], "not a checkpoint"), ({"format_version": 99}, "upgrade")])
def test_other_contents(tmp_path, content, message):
    torch.save(content, tmp_path / "epoch-1.pt")
    with pytest.raises(UserError, match=message):
        load_checkpoint(tmp_path / "epoch-1.pt")


def test_the_newest_intact_checkpoint_is_found(tmp_path):
    assert newest_checkpoint(tmp_path) is None
    updates = {"epoch-1.pt": 95, "checkpoint-100.pt": 100, "checkpoint-90.pt": 90, "epoch-9-avg-2.pt": 900}
    for name, update in updates.items():
        save(tmp_path / name, update)
    for name in ("checkpoint-100.pt", "epoch-1.pt", "checkpoint-90.pt"):
        assert newest_checkpoint(tmp_path)[0].name == name
        (tmp_path / name).write_bytes(b"PK")
    with pytest.raises(UserError, match="no earlier one"):
        newest_checkpoint(tmp_path)


def test_only_the_chosen_checkpoints_tensors_are_read_and_they_are_checked(tmp_path, caplog):
    def damage_tensor(path):
        path.write_bytes(path.read_bytes().replace(torch.arange(64.0).numpy().tobytes(), bytes(256)))

    save(tmp_path / "checkpoint-90.pt", 90)
    save(tmp_path / "checkpoint-100.pt", 100)
    damage_tensor(save(tmp_path / "epoch-1.pt", 95))
    assert newest_checkpoint(tmp_path)[0].name == "checkpoint-100.pt" and not caplog.text
    damage_tensor(tmp_path / "checkpoint-100.pt")
    assert newest_checkpoint(tmp_path)[0].name == "checkpoint-90.pt"
    assert "checkpoint-100.pt is damaged" in caplog.text and "epoch-1.pt is damaged" in caplog.text


def test_pruning_takes_only_the_oldest_of_one_series(tmp_path):
    kept = {"checkpoint-20.pt", "checkpoint-100.pt", "checkpoint-200.pt", "checkpoint-5-avg-1.pt", "epoch-1.pt"}
    for name in (*kept, "checkpoint-9.pt"):
        (tmp_path / name).touch()
    prune(tmp_path, "checkpoint", newest=100, keep=2)
    assert {path.name for path in tmp_path.iterdir()} == kept
