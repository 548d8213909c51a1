import csv
import shutil

import pytest
import soundfile
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tts_core
from tests import tones
from tests.checkpoint.parts import GOLDEN, UpstreamRun, assert_same, open_bundle, write_vocab
from tts_core.base.errors import UserError
from tts_core.checkpoint.store import load_checkpoint, newest_checkpoint
from tts_core.data.manifests import read_cuts
from tts_core.data.speech_batch import alignment

EMBEDDING = "transformer.text_embed.text_embed.weight"


def last(exp_dir):
    return newest_checkpoint(exp_dir)[1]


def test_swapped_transcripts_head_the_suspects_and_the_others_are_timed(tone_data):
    with (tone_data / "aligned/suspects.tsv").open() as file:
        ranked = [row["id"] for row in csv.DictReader(file, delimiter="\t")]
    assert set(ranked[:4]) == {"u0", "u1", "u2", "u3"} and len(ranked) == 60
    errors_s = []
    for cut in read_cuts(tone_data / "aligned/cuts_train.jsonl.gz"):
        if cut.id not in ranked[:4]:
            pairs = zip(*alignment(cut), strict=True)
            errors_s += [abs(frames * cut.frame_shift - tones.LETTER_S) for token, frames in pairs if token.isalpha()]
    assert torch.tensor(errors_s).mean() < 0.02


@pytest.mark.parametrize("args", ["aligned --crop-duration 0.5", "fbank --on-the-fly-feats True --size medium"])
def test_a_resumed_f5_run_equals_an_unbroken_one_with_loader_workers(tone_data, tmp_path, args):
    folder, *args = f"{args} --num-workers 2 --decay-steps 9".split()
    tones.train_f5(tone_data / folder, tmp_path / "unbroken", *args, "--max-steps", 7)
    for steps in (3, 7):
        tones.train_f5(tone_data / folder, tmp_path / "broken", *args, "--max-steps", steps)
    assert_same(last(tmp_path / "broken")["model"], last(tmp_path / "unbroken")["model"])


def test_samples_reach_tensorboard_and_the_folder(tone_data, tmp_path, with_distillmos):
    args = (
        "--sample-interval",
        3,
        "--tensorboard",
        True,
        "--sample-asr",
        "openai/whisper-tiny",
        "--sample-language",
        "en",
    )
    tones.train_f5(tone_data / "aligned", tmp_path, *args, "--max-steps", 3, "--dtype", "bfloat16")
    tags = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()
    assert set(tags["audio"]) == {"samples/generated", "samples/reference"}
    assert set(tags["images"]) == {"samples/generated-mel", "samples/reference-mel", "samples/trajectory"}
    assert "samples/quality" in tags["scalars"]
    assert {"samples/wer", "samples/cer", "train/loss", "train/lr", "valid/loss"} <= set(tags["scalars"])
    with Image.open(tmp_path / "samples/update-3-trajectory.gif") as gif:
        assert gif.n_frames == 5  # the noise, and each of the model's four steps


def test_the_users_own_sample_is_spoken_and_checked_before_training(tone_data, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    soundfile.write(tmp_path / "voice.wav", tones.speak("abc def"), 24000)
    args = ("--sample-interval", 4, "--sample-prompt-audio", tmp_path / "voice.wav", "--sample-prompt-text", "abc def")
    with pytest.raises(UserError, match=r"cannot speak the training sample.*U\+007A"):
        tones.train_f5(tone_data / "fbank", tmp_path, *args, "--sample-text", "z")
    own = ("--sample-text", "bad", "--sample-duration", 0.8, "--wandb-project", "test")
    tones.train_f5(tone_data / "fbank", tmp_path, *args, *own)
    assert soundfile.info(tmp_path / "samples/update-4-generated.wav").duration == pytest.approx(0.8, abs=0.01)
    assert {path.suffix for path in tmp_path.glob("wandb/offline-run-*/files/media/**/*.*")} == {".wav", ".png", ".gif"}


def test_another_vocabulary_order_or_mel_is_refused(tone_data, tmp_path):
    tones.train_f5(tone_data / "fbank", tmp_path)
    reordered = write_vocab(tmp_path / "vocab.txt", " ." + tones.LETTERS[::-1])
    with pytest.raises(UserError, match="the vocabulary has other tokens, or another order"):
        tones.train_f5(tone_data / "fbank", tmp_path, "--tokens", reordered)
    with pytest.raises(UserError, match="mel name is bigvgan, was vocos"):
        tones.train_f5(tone_data / "fbank", tmp_path, "--mel", "bigvgan", "--on-the-fly-feats", True)
    with pytest.raises(UserError, match="the model needs the bigvgan mel"):
        tones.train_f5(tone_data / "fbank", tmp_path / "new", "--mel", "bigvgan")


def test_a_finished_run_takes_new_bundle_settings_but_no_pretrained_model(tone_data, tone_bundles, tmp_path):
    tones.train_f5(tone_data / "fbank", tmp_path)
    for flags in (("--store-prompt", False), (), ("--store-prompt", True)):  # and so does its export
        tones.command("export", "--exp-dir", tmp_path, *flags)
        assert (tmp_path / "export/prompt.wav").exists() == (True in flags)
    for given, store in ((None, True), (False, False), (None, False)):  # the run keeps the last choice
        tones.train_f5(tone_data / "fbank", tmp_path, "--store-prompt", given)
        tones.command("export", "--exp-dir", tmp_path)
        assert (tmp_path / "export/prompt.wav").exists() is store
    with pytest.raises(UserError, match="did not start from a pretrained model"):
        tones.train_f5(tone_data / "fbank", tmp_path, "--pretrained-model-path", tone_bundles["padded"])


def test_an_unknown_character_or_a_missing_alignment_is_named(tone_data, tmp_path):
    with pytest.raises(UserError, match=r"cut u\d+: .*U\+00"):
        tones.train_f5(tone_data / "fbank", tmp_path, "--tokens", write_vocab(tmp_path / "vocab.txt", " .ab"))
    with pytest.raises(UserError, match="tts-core align"):
        tones.train_f5(tone_data / "fbank", tmp_path, "--conditioning", "aligned")
    assert not list(tmp_path.glob("*.pt"))


def test_fine_tuning_takes_the_language_of_its_vocabulary(tone_data, tone_bundles, tmp_path):
    start = ("--pretrained-model-path", tone_bundles["padded"])
    cuts = tone_data / "fbank/cuts_train.jsonl.gz"
    tones.command("vocabulary", cuts, "--output-dir", tmp_path / "lang", "--language", "fr", *start)
    tones.train_f5(cuts.parent, tmp_path, "--tokens", tmp_path / "lang/tokens.txt", "--max-steps", 1, *start)
    tones.command("export", "--exp-dir", tmp_path)
    assert open_bundle(tmp_path / "export")[0].tokenizer.normalize("3") == "trois"


@pytest.mark.parametrize(("kind", "manifests"), [("aligned", "aligned"), ("padded", "fbank")])
def test_fine_tuning_grows_the_vocabulary_and_starts_afresh(tone_bundles, tmp_path, capsys, kind, manifests):
    bundle = tone_bundles[kind]
    metadata = tones.write_corpus(tmp_path / "corpus", 20, letters="abcdxyz")
    data = tones.prepare(metadata, tmp_path / "data", aligner_steps=5 * (kind == "aligned"), pretrained=bundle)
    args = ("--base-lr", 0, "--max-steps", 1, "--average-period", 1, "--ema-decay", 0.9999, "--size", "base")
    source = bundle if kind == "aligned" else bundle.parent / "best-valid-loss.pt"
    tones.train_f5(data / manifests, tmp_path / "exp", "--pretrained-model-path", source, *args)
    assert "grows by 3: 'x' (U+0078), 'y' (U+0079), 'z' (U+007A)" in capsys.readouterr().err

    tones.command("export", "--exp-dir", tmp_path / "exp")
    (old_spec, old), (spec, new) = open_bundle(bundle), open_bundle(tmp_path / "exp/export")
    assert spec.tokenizer.vocabulary.tokens == (*old_spec.tokenizer.vocabulary.tokens, "x", "y", "z")
    weights = new.state_dict()
    before = old.state_dict()
    old_range = {key: before[key] for key in before.keys() & {"intonation.corpus_range"}}  # it is the new corpus's
    old_rows = {key: weights[key][:-3] for key in weights.keys() & {EMBEDDING, "intonation.embed.weight"}}
    assert_same(weights | old_range | old_rows, before)
    checkpoint = last(tmp_path / "exp")
    assert checkpoint["batch_idx_train"] == 1
    for key in ("model_avg", "model_ema"):
        torch.testing.assert_close(checkpoint[key], weights, check_dtype=False)
    tones.command("synthesize", "--model", tmp_path / "exp/export", "--text", "lazy", "--output", tmp_path / "out.wav")


def test_the_export_of_a_short_fine_tune_is_its_live_weights(tone_data, tone_bundles, tmp_path):
    args = ("--max-steps", 60, "--save-every-n", 10, "--average-period", 5, "--ema-decay", 0.9999, "--max-cuts", 1)
    tones.train_f5(tone_data / "aligned", tmp_path, "--pretrained-model-path", tone_bundles["aligned"], *args)
    tones.command("export", "--exp-dir", tmp_path)
    assert_same(open_bundle(tmp_path / "export")[1].state_dict(), last(tmp_path)["model"])
    before, after = (
        load_checkpoint(each / "best-valid-loss.pt") for each in (tone_bundles["aligned"].parent, tmp_path)
    )
    assert after["best_valid_loss"] < before["best_valid_loss"]


@pytest.mark.parametrize("name", ["icefall_f5/epoch-3.pt", "mlx_f5/f5tts_100.safetensors"])
def test_icefall_and_mlx_files_can_be_fine_tuned(tone_data, tmp_path, name):
    args = ("--pretrained-model-path", GOLDEN / name, "--on-the-fly-feats", True, "--sample-interval", 4)
    task = tones.train_f5(tone_data / "fbank", tmp_path, *args)
    expected = ("v0", "bigvgan") if "icefall" in name else ("v1", "vocos")
    assert (task.blueprint.config["variant"], task.blueprint.config["mel"]["name"]) == expected
    assert last(tmp_path)["batch_idx_train"] == 4


def test_an_f5_tts_run_is_continued_with_its_optimizer_and_count(tone_data, tmp_path):
    run = UpstreamRun()
    state = {"model_state_dict": run.live.state_dict(), "optimizer_state_dict": run.optimizer.state_dict(), "update": 2}
    torch.save(state, tmp_path / "model_last.pt")
    write_vocab(tmp_path / "vocab.txt")
    args = ("--pretrained-model-path", tmp_path / "model_last.pt", "--variant", "v1", "--mel", "vocos")
    # With betas of nearly 1, one more update leaves the moments as they were.
    frozen = ("--betas", 1 - 1e-9, 1 - 1e-9, "--base-lr", 0)
    tones.train_f5(tone_data / "fbank", tmp_path / "exp", *args, *frozen, "--continue-training", True, "--max-steps", 3)
    checkpoint = last(tmp_path / "exp")
    assert checkpoint["batch_idx_train"] == 3
    for index, theirs in run.optimizer.state_dict()["state"].items():
        ours = checkpoint["optimizer"]["state"][index]
        assert ours["step"] == 3
        torch.testing.assert_close(ours["exp_avg"][: len(theirs["exp_avg"])], theirs["exp_avg"])


def test_a_corpus_aligned_for_another_model_is_refused(tone_data, tone_bundles, tmp_path):
    bundle = shutil.copytree(tone_bundles["aligned"], tmp_path / "bundle")
    config = bundle / "config.json"
    config.write_text(config.read_text().replace('"lowercase": false', '"lowercase": true'))
    with pytest.raises(UserError, match=r"run \./prepare\.sh again"):
        tones.train_f5(tone_data / "aligned", tmp_path / "exp", "--pretrained-model-path", bundle)


@pytest.mark.parametrize("frontend", ["byte", "sentencepiece", "espeak", "pinyin"])
def test_every_front_end_goes_from_a_corpus_to_timed_words(tmp_path, frontend):
    letters = "你好世界中文语音" if frontend == "pinyin" else tones.LETTERS
    metadata = tones.write_corpus(tmp_path / "corpus", 12, letters)
    data = tones.prepare(metadata, tmp_path / "data", aligner_steps=3, frontend=frontend)
    tones.train_f5(data / "aligned", tmp_path / "exp", "--crop-duration", 0.5)
    tones.command("export", "--exp-dir", tmp_path / "exp")
    shutil.rmtree(data)
    text = metadata.read_text("utf-8").splitlines()[0].split("|")[1]
    words = tts_core.load(tmp_path / "exp/export").synthesize(text, num_steps=1).words
    assert "".join(word.text for word in words) == text.replace(" ", "")
    assert all(word.start_s < word.end_s for word in words)
