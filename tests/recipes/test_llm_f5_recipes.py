"""Copies of the llm_f5 recipes, on miniature corpora and with tiny random models in their real layouts."""

import json
import shutil
from functools import partial

import soundfile
import torch

import tts_core
from tests import tiny_lm, tiny_tokens, tones
from tests.checkpoint.published_vocoders import save_bigvgan
from tests.recipes import miniatures, shell
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.manifests import read_cuts
from tts_core.infer.request import Request
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.synthesizer import TokenF5Synthesizer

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


def test_the_bases_english_gives_an_lm_of_phonemes_and_a_flow_model_that_follows_the_prompts_pitch(
    tmp_path, tiny_model
):
    root, voice = tmp_path / "my recipes", tts_core.load()
    folder, call = copy("base", root)
    speech, data = root / "data/speech", root / "data/english"
    (speech / "wavs/all").mkdir(parents=True)
    rows = []
    for number, word in enumerate(["cat", "dog", "fish", "bird", "goat", "hen"]):
        text, speaker = f"The {word} is here.", ("heart", "michael")[number % 2]
        voice.synthesize(text, speaker=speaker).save(speech / f"wavs/all/{word}.wav")
        rows.append(f"{word},wavs/all/{word}.wav,{text},{speaker},{'es' if word == 'hen' else 'en'}\n")
    for name, own in (("synthetic", rows[:3]), ("resized", rows[3:])):
        (speech / f"{name}.csv").write_text("".join(["id,audio,text,speaker,language\n", *own]))
    encoder = ("--encoder", tiny_model(), "--layer", 1, "--num-codes", 20)
    call("./prepare.sh", "--stage", 2, "--num-valid", 1, "--num-test", 1, "--num-jobs", 1, *encoder)
    assert len(list(read_cuts(data / "tokens/cuts_train.jsonl.gz"))) == 3
    assert "projection" in read_bundle(data / "semantic_tokenizer").weights

    for split in ("valid", "test"):
        (root / f"everyday_{split}.txt").write_text("The cat is here.\nThe dog is here.\n")
    inputs = ("--sentences-dir", root, "--teacher-dir", speech, "--real-prompt", speech / "wavs/all/dog.wav")
    call("python", "local/make_requests.py", *inputs, "--output-dir", data / "requests")
    speak = ("--asr", tiny_model(), "--infer-flags", QUICKLY)
    call("./run.sh", "--stage", 2, "--device", "cpu", *speak, "--lm-flags", BRIEFLY, "--", *BRIEFLY.split())
    assert spoken(folder / "exp/infer/test_teacher") == spoken(folder / "exp/infer/test_real") == 2
    assert read_json(folder / "exp/export/llm/config.json")["text"]["frontend"] == "espeak"
    assert (folder / "exp/export/vocoder/config.json").is_file()

    flow = TokenF5Synthesizer.load(read_bundle(folder / "exp/flow/export"), SpeakConfig(), torch.device("cpu"))
    flow.model.intonation.head[1].bias.data[1] = 100  # untrained, it might voice nothing
    requests = [
        Request(name, "", source_audio=speech / "wavs/all/goat.wav", prompt_audio=speech / f"wavs/all/{name}.wav")
        for name in ("dog", "cat")
    ]
    with torch.no_grad():
        man, woman = flow.speak(SpeakConfig(), requests, [torch.Generator(), torch.Generator()])
    assert man.arrays["pitch"].median() < 150 < woman.arrays["pitch"].median()
