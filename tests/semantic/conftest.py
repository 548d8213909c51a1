import pytest

from tests import tiny_tokens, tones


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A small corpus of tones, with its k-means tokenizer and tokens."""
    folder = tmp_path_factory.mktemp("semantic")
    tones.prepare(tones.write_corpus(folder / "download", 14), folder)
    return tiny_tokens.prepare(folder, folder)
