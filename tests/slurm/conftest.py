import os

import pytest

from tests.slurm.cluster import running_cluster, skip_reason


@pytest.fixture(scope="session")
def daemons():
    if reason := skip_reason():
        (pytest.fail if os.environ.get("TTS_CORE_NEED_SLURM") else pytest.skip)(reason)
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(daemons):
    yield daemons
    daemons.clear()
