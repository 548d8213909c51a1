"""Copies of the Tacotron recipes, on miniature corpora."""

import json

import tts_core
from tests import tones
from tests.recipes import miniatures, shell
from tests.recipes.shell import call
from tts_core.checkpoint.store import newest_checkpoint

SHORT = ("--max-steps", 2, "--max-cuts", 2, "--num-workers", 0, "--sample-interval", 0, "--tensorboard", False)


def copy(corpus, name, root):
    return shell.copy_of(f"{corpus}/{name}", root / name)


def run(folder, asr, *options):
    tiny = ("--size", "tiny", "--reduction-steps", 1)
    call(folder, "./run.sh", "--stage", 2, "--device", "cpu", "--asr", asr, *options, "--", *tiny, *SHORT)
    score = json.loads((folder / "exp/infer/test/score.json").read_text())
    assert score["counts"]["failed"] == 0 and len(list(folder.glob("exp/infer/test/*.wav"))) == 2


def test_ljspeech_from_the_corpus_to_the_scores(tmp_path, tiny_model):
    folder = copy("ljspeech", "tacotron", tmp_path / "my recipes")
    miniatures.ljspeech(folder.parent / "download")
    call(folder, "./prepare.sh", "--num-valid", 2, "--num-test", 2)
    run(folder, tiny_model(), "--vocoder", "griffin-lim")

    checkpoint = newest_checkpoint(folder / "exp")[1]
    assert (checkpoint["base_lr"], checkpoint["halve_every"], checkpoint["model"]["reduction"]) == (1.024e-3, 50_000, 1)
    voice = tts_core.load(folder / "exp/export", vocoder="griffin-lim")
    written, spelled = (voice.synthesize(text).audio for text in ("1 RED HEN.", "one red hen."))
    assert written.any() and written.equal(spelled)


def test_the_demo_and_a_vocoder_for_its_teacher_forced_mels(tmp_path, tiny_model):
    folder, vocoder = (copy("demo", name, tmp_path / "my recipes") for name in ("tacotron", "vocoder"))
    data = folder.parent / "data"
    tones.command("import-corpus", tones.write_corpus(folder.parent / "download", 8), "--output-dir", data / "corpus")
    call(folder, "./prepare.sh", "--stage", 1, "--num-valid", 2, "--num-test", 2, "--mel", "tacotron")
    run(folder, tiny_model())

    model, forced = folder / "exp/export", folder / "exp/teacher_forced"
    tones.command("teacher-forced-mels", "--model", model, "--manifest-dir", data / "fbank", "--output-dir", forced)
    tiny = ("--mel", "tacotron", "--mel-only-steps", 1, "--crop-samples", 2048)
    call(
        vocoder,
        "./run.sh",
        "--stage",
        2,
        "--stop-stage",
        3,
        "--device",
        "cpu",
        "--",
        "--manifest-dir",
        forced,
        *tiny,
        *SHORT,
    )
    assert newest_checkpoint(vocoder / "exp")[1]["manifest_dir"] == str(forced)
    tuned, plain = (
        tts_core.load(model, vocoder=each).synthesize("abc").audio for each in (vocoder / "exp/export", None)
    )
    assert tuned.shape == plain.shape and tuned.any() and not tuned.equal(plain)
