import gc
import json
import logging
import sys

import huggingface_hub.constants
import pytest
import torch
import transformers

from tests import tones

# Distill-MOS takes half a second for each file, so tests run as if it were not installed, unless they ask for it.
sys.modules["distillmos"] = None


@pytest.fixture
def with_distillmos(monkeypatch):
    monkeypatch.delitem(sys.modules, "distillmos")


def pytest_collection_finish():
    gc.freeze()  # each full collection would otherwise walk all that torch and transformers define


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Scoring keeps transcripts under XDG_CACHE_HOME. The hub's downloads stay where they are."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", huggingface_hub.constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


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
    metadata = tones.write_corpus(folder / "download", 60, swapped=4)
    return tones.prepare(metadata, folder / "data", aligner_steps=120, track_pitch=True)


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


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """Saves a random wav2vec 2.0 in the hub's layout. With `always_a`, a CTC model hears "a" in any sound."""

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
