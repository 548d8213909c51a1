import shutil

import pytest

from tests.shared import made_once, shared_folder
from tts_core.studio.project import Project

pytest.importorskip("piper")


@pytest.fixture
def project(tmp_path, tmp_path_factory):
    new = made_once(shared_folder(tmp_path_factory) / "studio", lambda folder: Project(folder).set_up(None))
    return Project(shutil.copytree(new, tmp_path / "my voice"))
