"""The process that only hands out the tests loads this too, so it imports no torch."""

import gc
import json
import logging
import os
import sys
from pathlib import Path

import huggingface_hub.constants
import pytest

from tests import tones
from tests.shared import made_once, shared_folder


def pytest_configure():
    paths = [str(Path(__file__).with_name("startup")), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))


def pytest_collection_modifyitems(items):
    # Slurm's tests mostly wait, which costs nothing while the other workers still have work.
    items.sort(key=lambda item: not item.nodeid.startswith("tests/slurm/"))


# Distill-MOS takes half a second for each file, so tests run as if it were not installed, unless they ask for it.
sys.modules["distillmos"] = None


@pytest.fixture
def with_distillmos(monkeypatch):
    from tts_core.evaluate import quality

    monkeypatch.delitem(sys.modules, "distillmos")
    quality._model_for_samples.cache_clear()
    yield
    quality._model_for_samples.cache_clear()


def pytest_collection_finish():
    gc.freeze()  # each full collection would otherwise walk all that torch and transformers define


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Scoring keeps transcripts under XDG_CACHE_HOME. The hub's downloads stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(shared_folder(tmp_path_factory) / "cache"))
        yield


@pytest.fixture(autouse=True)
def plain_logging():
    """The command redirects our logger for its whole process; tests should each find it as Python made it."""
    logger = logging.getLogger("tts_core")
    logger.handlers, logger.propagate = [], True
    logger.setLevel(logging.INFO)


@pytest.fixture
def warm_jobs(monkeypatch):
    """The processes of --num-jobs start with torch imported. tests/data/test_features.py starts them as users do."""
    from tests.ranks import PROCESSES

    monkeypatch.setattr("multiprocessing.get_context", lambda method=None: PROCESSES)


@pytest.fixture(scope="session")
def tone_data(tmp_path_factory):
    """A prepared corpus of tones, in which recordings u0 to u3 have each other's transcripts."""

    def make(folder):
        metadata = tones.write_corpus(folder / "download", 60, swapped=4)
        tones.prepare(metadata, folder / "data", aligner_steps=120)

    return made_once(shared_folder(tmp_path_factory) / "tones", make) / "data"


@pytest.fixture(scope="session")
def tone_bundles(tone_data):
    """Barely trained F5 bundles, by their conditioning."""

    def make(exp_dir):
        manifests = tone_data / ("aligned" if exp_dir.name == "aligned" else "fbank")
        tones.train_f5(manifests, exp_dir, "--max-steps", 15, "--vocoder", "griffin-lim")
        tones.command("export", "--exp-dir", exp_dir)

    return {kind: made_once(tone_data.parent / kind, make) / "export" for kind in ("aligned", "padded")}


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Saves a random wav2vec 2.0 in the hub's layout. With `always_a`, a CTC model hears "a" in any sound."""
    import torch
    import transformers

    def save(architecture="Wav2Vec2ForCTC", always_a=False):
        folder = tmp_path_factory.mktemp(architecture)
        vocabulary = {token: index for index, token in enumerate(["<pad>", "<s>", "</s>", "<unk>", "|", *"ABCDE"])}
        (folder / "vocab.json").write_text(json.dumps(vocabulary))
        transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json")).save_pretrained(folder)
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
        config = transformers.Wav2Vec2Config(
            vocab_size=len(vocabulary),
            hidden_size=16,
            intermediate_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            conv_dim=[8] * 7,
            tdnn_dim=[16] * 5,
            xvector_output_dim=16,
            initializer_range=0.3,
        )
        torch.manual_seed(0)
        model = getattr(transformers, architecture)(config)
        if always_a:
            model.lm_head.bias.data[vocabulary["A"]] = 1000
        model.save_pretrained(folder)
        return folder

    return save
