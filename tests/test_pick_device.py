from contextlib import nullcontext

import pytest
import torch

from tts_core.base.errors import UserError
from tts_core.runtime import gpus
from tts_core.runtime.devices import pick_device

without_a_card = pytest.mark.skipif(torch.cuda.is_available(), reason="it needs torch to find no GPU")


@pytest.fixture(autouse=True)
def dev(monkeypatch, tmp_path):
    """An empty folder in place of /dev."""
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(gpus, "_ROOT", tmp_path)
    (tmp_path / "dev").mkdir()
    return tmp_path / "dev"


@pytest.fixture
def slurm_shows_one_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda number: (9, 0))
    monkeypatch.setenv("SLURM_PROCID", "0")


def test_each_task_of_srun_takes_the_one_gpu_that_it_sees(monkeypatch, slurm_shows_one_gpu):
    monkeypatch.setenv("SLURM_LOCALID", "3")
    assert pick_device("cuda", local_rank=3) == torch.device("cuda", 0)


def test_a_second_rank_that_the_task_starts_itself_is_refused(monkeypatch, slurm_shows_one_gpu):
    monkeypatch.setenv("SLURM_LOCALID", "0")
    assert pick_device("cuda", local_rank=0) == torch.device("cuda", 0)
    with pytest.raises(UserError, match="GPU 1 is needed, but 1 are visible: lower --world-size"):
        pick_device("cuda", local_rank=1)


@without_a_card
@pytest.mark.parametrize("owner", ["machine", "job"])
def test_a_gpu_that_torch_cannot_use_stops_the_work_unless_it_is_declined(monkeypatch, dev, owner):
    (dev / "nvidiactl").touch()  # the driver alone is no card
    assert pick_device("auto").type == "cpu"
    (dev / "nvidia0").touch() if owner == "machine" else monkeypatch.setenv("SLURM_GPUS_ON_NODE", "8")
    for name in ("auto", "cuda"):
        with pytest.raises(UserError, match=r"(?s)cannot use the GPU: .*(driver|CUDA).*CUDA 12\.6.*--device cpu"):
            pick_device(name)
    assert pick_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert pick_device("auto").type == "cpu"


@pytest.mark.parametrize(
    ("card", "built", "works"),
    [
        ((7, 0), "sm_75 sm_80 sm_100 compute_120", False),
        ((8, 9), "sm_75 sm_86 sm_100", True),
        ((12, 0), "sm_50 sm_90", False),
        ((12, 0), "sm_50 sm_90 compute_90", True),
        ((10, 3), "sm_90a sm_100", True),
        ((9, 4), "gfx90a gfx942", True),
    ],
)
def test_the_build_must_have_kernels_for_the_card(monkeypatch, slurm_shows_one_gpu, card, built, works):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda number: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", built.split)
    with nullcontext() if works else pytest.raises(UserError, match=f"compute capability {card[0]}.{card[1]}"):
        pick_device("cuda")
