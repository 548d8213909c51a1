"""Copies of the llm_f5 recipes, on miniature corpora and with tiny random models in their real layouts."""

import json
import shutil
from functools import partial

import soundfile

from tests import tiny_lm, tiny_tokens, tones
from tests.checkpoint.published_vocoders import save_bigvgan
from tests.recipes import miniatures, shell

BRIEFLY = "--max-steps 2 --num-workers 0 --sample-interval 0 --tensorboard False"
QUICKLY = "--num-steps 1 --max-new-tokens 10 --top-k 1"  # by chance, an untrained LM would sometimes end at once


def copy(corpus, root):
    """The recipe's folder, and a function that runs a command in it."""
    folder = shell.copy_of(f"{corpus}/llm_f5", root / "llm_f5")
    return folder, partial(shell.call, folder)


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def spoken(folder):
    """An LM that has learned nothing may never end."""
    counts = read_json(folder / "score.json")["counts"]
    assert counts["failed"] == counts["missing"] == 0
    return counts["ok"] + counts["truncated"]


def test_wenetspeech4tts_from_the_corpus_to_the_scores(tmp_path, tiny_model):
    root = tmp_path / "my recipes"
    folder, call = copy("wenetspeech4tts", root)
    miniatures.wenetspeech4tts(root / "download")
    onnx = tiny_tokens.save_onnx(tiny_tokens.s3(), root / "speech_tokenizer_v2.onnx")
    call("./prepare.sh", "--num-valid", 2, "--num-test", 2, "--num-jobs", 1, "--semantic-tokenizer", onnx)

    save_bigvgan(root / "bigvgan")
    models = ("--llm", tiny_lm.save_base(root / "qwen"), "--vocoder", root / "bigvgan", "--asr", tiny_model())
    listing = miniatures.seed_tts(root / "seed", miniatures.chinese())
    evenly = "--top-k 0 --temperature 100"  # so that the end is one choice in 6,562
    speak = ("--seed-tts-list", listing, "--infer-flags", f"{QUICKLY} {evenly}")
    train = ("--lm-flags", BRIEFLY, "--", "--size", "tiny", *BRIEFLY.split())
    call("./run.sh", "--stage", 2, "--device", "cpu", *models, *speak, *train)
    config = read_json(folder / "exp/export/config.json")
    assert (config["kind"], config["variant"], config["mel"]["name"]) == ("llm_f5", "v0", "bigvgan")
    assert (config["architecture"]["conditioning"], config["architecture"]["vocab_size"]) == ("padded", 6561)
    assert "semantic_tokenizer/model.safetensors" in config["files"]
    assert spoken(folder / "exp/infer/test") == spoken(folder / "exp/infer/seed_tts") == 2


def test_the_demo_ends_in_a_bundle_that_needs_nothing_else(tmp_path, tiny_model):
    root = tmp_path / "my recipes"
    folder, call = copy("demo", root)
    tones.command("import-corpus", tones.write_corpus(root / "download", 10), "--output-dir", root / "data/corpus")
    encoder = ("--encoder", tiny_model(), "--layer", 1, "--num-codes", 40)
    call("./prepare.sh", "--stage", 1, "--num-valid", 2, "--num-test", 2, *encoder)

    assert "both, flow or lm" in call("./run.sh", "--train", "all", status=1)
    speak = ("--asr", tiny_model(), "--infer-flags", QUICKLY)
    lm_flags = f"{BRIEFLY} --spliced-share 0 --guidance-weight 0"  # which need each word many times
    call("./run.sh", "--stage", 2, "--device", "cpu", *speak, "--lm-flags", lm_flags, "--", *BRIEFLY.split())
    infer = folder / "exp/infer"
    assert [spoken(infer / name) for name in ("test", "no_prompt", "true_tokens")] == [2, 2, 2]
    assert not (infer / "no_prompt/prompt").exists()
    for floor in (infer / "test/floor").iterdir():
        assert abs(soundfile.info(infer / "true_tokens" / floor.name).duration - soundfile.info(floor).duration) < 0.05
        ours, theirs = (soundfile.read(infer / name / "prompt" / floor.name)[0] for name in ("true_tokens", "test"))
        assert abs(ours - theirs).max() < 1e-3

    shutil.rmtree(root / "data")
    prompt = ("--prompt-audio", root / "download/wavs/u0.wav", "--prompt-text", "abc", *QUICKLY.split())
    tones.command("synthesize", "--model", folder / "exp/export", "--text", "bad", "--output", root / "a.wav", *prompt)
    assert soundfile.info(root / "a.wav").duration > 0.1
