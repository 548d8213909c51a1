import pytest
import torch

from tts_core.base.errors import UserError
from tts_core.runtime.devices import pick_device


@pytest.fixture(autouse=True)
def slurm_shows_one_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("SLURM_PROCID", "0")


def test_each_task_of_srun_takes_the_one_gpu_that_it_sees(monkeypatch):
    monkeypatch.setenv("SLURM_LOCALID", "3")
    assert pick_device("cuda", local_rank=3) == torch.device("cuda", 0)


def test_a_second_rank_that_the_task_starts_itself_is_refused(monkeypatch):
    monkeypatch.setenv("SLURM_LOCALID", "0")
    assert pick_device("cuda", local_rank=0) == torch.device("cuda", 0)
    with pytest.raises(UserError, match="GPU 1 is needed, but 1 are visible: lower --world-size"):
        pick_device("cuda", local_rank=1)
