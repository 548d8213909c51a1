"""Copies of the SpeechTokenizer recipes, on miniature corpora and with a random teacher."""

import json
from functools import partial

import numpy as np
import pytest

from tests import tiny_codec, tones
from tests.recipes import miniatures, shell
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.data.manifests import manifest_path, read_cuts
from tts_core.data.teacher import teacher_array

TINY = "--n-filters 2 --dimension 8 --codebook-size 4 --discriminator-channels 1 --crop-duration 0.2 --max-cuts 2"
SHORT = "--max-steps 2 --mel-only-steps 1 --num-workers 0 --sample-interval 0 --tensorboard False --oom-check False"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my recipes"


def copy(corpus, root):
    """A function that runs a command in a copy of the recipe."""
    return partial(shell.call, shell.copy_of(f"{corpus}/speech_tokenizer", root / "speech_tokenizer"))


def test_libritts_from_the_corpus_to_the_scores(root, tiny_model):
    call, exp, model = copy("libritts", root), root / "speech_tokenizer/exp", tiny_model()
    miniatures.libritts(root / "download")
    call("./prepare.sh", "--num-valid", 2, "--num-test", 2, "--teacher", model, "--num-jobs", 2)
    cuts, taught = (list(read_cuts(manifest_path(root / "data" / name, "train"))) for name in ("cuts", "teacher"))
    assert [cut.id for cut in taught] == [cut.id for cut in cuts]
    assert all(teacher_array(cut).shape[-1] == 16 for cut in taught)

    call("./run.sh", "--stage", 2, "--device", "cpu", "--asr", model, "--", *TINY.split(), *SHORT.split())
    assert newest_checkpoint(exp)[1]["discriminator_optimizer"]["state"]
    score, codes = (json.loads((exp / "infer/test" / name).read_text()) for name in ("score.json", "codes.json"))
    assert score["counts"]["ok"] == score["griffin-lim"]["num_utterances"] == codes["num_cuts"] == 2
    assert len(codes["codebook_usage"]) == 8
    expected = tiny_codec.probe_by_code(exp / "export", root / "data/teacher")
    assert {name: codes[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_the_demo_trains_on_attached_features(root):
    call, lists = copy("demo", root), [root / "one list.txt", root / "another.txt"]
    tones.command("import-corpus", tones.write_corpus(root / "download", 8), "--output-dir", root / "data/corpus")
    for number, cut in enumerate(read_cuts(root / "data/corpus/cuts.jsonl.gz")):
        np.save(root / f"{cut.id}.npy", np.random.default_rng(number).normal(size=(int(50 * cut.duration), 5)))
        with lists[number % 2].open("a") as file:
            file.write(f"{cut.recording.sources[0].source}\t{cut.id}.npy\n")
    call("./prepare.sh", "--stage", 1, "--num-valid", 2, "--num-test", 2, "--feature-lists", ":".join(map(str, lists)))
    call("./run.sh", "--stage", 2, "--stop-stage", 3, "--device", "cpu", "--", *TINY.split(), *SHORT.split())
    config = json.loads((root / "speech_tokenizer/exp/export/config.json").read_text())
    assert (config["kind"], config["architecture"]["semantic_dimension"]) == ("speech_tokenizer", 5)
