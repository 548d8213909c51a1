import logging

import pytest

from tests import tones


@pytest.fixture(autouse=True)
def plain_logging():
    """The command redirects our logger for its whole process; tests should each find it as Python made it."""
    logger = logging.getLogger("tts_core")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.INFO)


@pytest.fixture(scope="session")
def tone_data(tmp_path_factory):
    """A prepared corpus of tones, in which recordings u0 to u3 have each other's transcripts."""
    folder = tmp_path_factory.mktemp("tones")
    return tones.prepare(tones.write_corpus(folder / "download", 60, swapped=4), folder / "data", aligner_steps=120)


@pytest.fixture(scope="session")
def tone_bundles(tone_data):
    """Barely trained F5 bundles, by their conditioning."""
    bundles = {}
    for conditioning, manifests in (("aligned", "aligned"), ("padded", "fbank")):
        exp_dir = tone_data.parent / conditioning
        tones.train_f5(tone_data / manifests, exp_dir, "--max-steps", 15, "--vocoder", "griffin-lim")
        tones.command("export", "--exp-dir", exp_dir)
        bundles[conditioning] = exp_dir / "export"
    return bundles
