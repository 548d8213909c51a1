import os

import pytest
import torch

from tests.cuda.inputs import Inputs


@pytest.fixture(scope="session")
def device():
    """TTS_CORE_TEST_DEVICE is `cuda`, or `cpu` for a rehearsal. Without it, the tests run only where there is a GPU."""
    name = os.environ.get("TTS_CORE_TEST_DEVICE")
    if not name and not torch.cuda.is_available():
        pytest.skip("there is no GPU; TTS_CORE_TEST_DEVICE=cpu rehearses these tests")
    return torch.device("cpu") if name == "cpu" else torch.device(name if name and ":" in name else "cuda:0")


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return Inputs.shared(tmp_path_factory, "cuda-inputs")
