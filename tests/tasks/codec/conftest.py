import pytest

from tests import tiny_codec


@pytest.fixture
def corpus(tmp_path):
    return tiny_codec.write_corpus(tmp_path)


@pytest.fixture(scope="session")
def manifests(tmp_path_factory):
    return tiny_codec.attach(tiny_codec.write_corpus(tmp_path_factory.mktemp("corpus")))
