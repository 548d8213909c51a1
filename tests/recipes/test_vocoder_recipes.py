"""Copies of the vocoder recipes, on miniature corpora."""

import json
from functools import partial

import pytest

from tests import tones
from tests.recipes import miniatures, shell
from tts_core.checkpoint.store import newest_checkpoint

TINY = ("--generator", "vocos-tiny", "--discriminator-channels", 1, "--crop-samples", 2048, "--max-cuts", 2)
SHORT = ("--max-steps", 2, "--mel-only-steps", 1, "--num-workers", 0, "--sample-interval", 0, "--tensorboard", False)


@pytest.mark.parametrize("corpus", ["demo", "libritts"])
def test_from_the_corpus_to_the_scores(corpus, tmp_path, tiny_model):
    root = tmp_path / "my recipes"
    folder = shell.copy_of(f"{corpus}/vocoder", root / "vocoder")
    call = partial(shell.call, folder)
    if corpus == "demo":  # tones stand in for Piper's speech
        tones.command("import-corpus", tones.write_corpus(root / "download", 8), "--output-dir", root / "data/corpus")
    else:
        miniatures.libritts(root / "download")
    call("./prepare.sh", "--stage", int(corpus == "demo"), "--num-valid", 2, "--num-test", 2)
    call("./run.sh", "--stage", 2, "--device", "cpu", "--asr", tiny_model(), "--", *TINY, *SHORT)

    assert newest_checkpoint(folder / "exp")[1]["discriminator_optimizer"]["state"]
    score = json.loads((folder / "exp/infer/test/score.json").read_text())
    assert score["counts"]["ok"] == score["original"]["num_utterances"] == 2
    assert 0 == score["original"]["mel_distance"] < score["griffin-lim"]["mel_distance"] < score["mel_distance"]
