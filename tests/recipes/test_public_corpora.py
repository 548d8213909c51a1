"""The recipes of the public corpora, on miniature trees. Nothing is downloaded."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import huggingface_hub
import pytest
import torch
from lhotse.recipes import libritts as lhotse_libritts
from lhotse.recipes import ljspeech as lhotse_ljspeech
from lhotse.recipes import prepare_wenetspeech4tts

from tests.recipes import miniatures, shell
from tts_core.cli.main import main
from tts_core.data.manifests import SPLITS, Summary, manifest_path, read_cuts, transcript
from tts_core.data.public import cuts as public_cuts
from tts_core.data.split_history import note_training
from tts_core.data.splits import split_cuts

VOCOS = "charactr/vocos-mel-24khz"
SIZES = ("--num-valid", 2, "--num-test", 2)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def refuse(*args, **kwargs):
        raise OSError("no network in tests")

    monkeypatch.setattr(lhotse_libritts, "resumable_download", refuse)
    monkeypatch.setattr(lhotse_ljspeech, "resumable_download", refuse)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def disjoint_splits(folder):
    splits = {split: list(read_cuts(manifest_path(folder, split))) for split in SPLITS}
    cuts = [cut for part in splits.values() for cut in part]
    assert len({cut.id for cut in cuts}) == len(set(map(transcript, cuts))) == len(cuts)
    return splits


class Recipe:
    """A copy of a corpus's f5_tts folder, with the miniature where it looks by default."""

    def __init__(self, corpus, tmp_path):
        self.root = tmp_path / "my recipes"
        self.folder, self.data, self.exp = self.root / "f5_tts", self.root / "data", self.root / "f5_tts" / "exp"
        shell.copy_of(f"{corpus}/f5_tts", self.folder)
        self.call = partial(shell.call, self.folder)
        self.corpus = getattr(miniatures, corpus)(self.root / "download")

    def run(self, *options):
        quick = ("--device", "cpu", "--vocoder", "griffin-lim", "--num-steps", 2)
        tiny = ("--size", "tiny", "--max-steps", 2, "--num-workers", 0, "--sample-interval", 0, "--tensorboard", False)
        self.call("./run.sh", "--stage", 2, *quick, *options, "--", *tiny)
        return read_json(self.exp / "export" / "config.json")

    def score(self, name, ids):
        """Of a test set, once it is known that all of `ids` were spoken."""
        folder = self.exp / "infer" / name
        rows = list(map(json.loads, (folder / "results.jsonl").read_text(encoding="utf-8").splitlines()))
        assert {row["id"]: row["status"] for row in rows} == dict.fromkeys(ids, "ok")
        score = read_json(folder / "score.json")
        assert score["num_utterances"] == score["counts"]["ok"] == len(ids)
        assert (folder / "report.html").is_file()
        return score


def test_libritts_recipe(tmp_path, tiny_model):
    recipe = Recipe("libritts", tmp_path)
    prepare = ("./prepare.sh", "--num-valid", 2, "--num-test", 4, "--num-jobs", 2)
    recipe.call(*prepare)
    assert recipe.call(*prepare).count("is up to date") == 3
    splits = disjoint_splits(recipe.data / "fbank")
    assert [len(part) for part in splits.values()] == [12, 2, 4]
    assert len({cut.features.storage_path for cut in splits["train"]}) == 1  # one archive a shard, not one a cut

    listing, test_clean = miniatures.librispeech_pc(recipe.root / "test lists")
    assert "--librispeech-dir" in recipe.call("./run.sh", "--stage", 2, "--librispeech-pc-list", listing, status=1)
    models = ("--asr", tiny_model(), "--speaker-model", tiny_model("Wav2Vec2ForXVector"))
    config = recipe.run(*models, "--librispeech-pc-list", listing, "--librispeech-dir", test_clean)
    assert (config["variant"], config["mel"]["name"], config["vocoder"]) == ("v1", "vocos", VOCOS)
    assert (config["architecture"]["conditioning"], config["text"]["frontend"]) == ("padded", "char")
    assert "model_ema" in torch.load(recipe.exp / "epoch-2.pt", weights_only=True)
    recipe.score("test", [cut.id for cut in splits["test"]])
    assert recipe.score("librispeech_pc", ["4992-23283-0001"])["num_speaker_pairs"] == 1


def test_ljspeech_recipe_with_aligned_conditioning(tmp_path, tiny_model):
    recipe = Recipe("ljspeech", tmp_path)
    recipe.call("./prepare.sh", *SIZES, "--num-jobs", 1, "--conditioning", "aligned", "--aligner-steps", 2)
    splits = disjoint_splits(recipe.data / "aligned")
    assert [len(part) for part in splits.values()] == [8, 2, 2]

    config = recipe.run("--asr", tiny_model(), "--conditioning", "aligned")
    assert (config["variant"], config["mel"]["name"], config["vocoder"]) == ("v1", "vocos", VOCOS)
    assert config["architecture"]["conditioning"] == "aligned"
    assert recipe.score("test", [cut.id for cut in splits["test"]])["num_speaker_pairs"] == 2


def test_wenetspeech4tts_recipe(tmp_path, tiny_model):
    recipe = Recipe("wenetspeech4tts", tmp_path)
    recipe.call("./prepare.sh", *SIZES, "--num-jobs", 1)
    splits = disjoint_splits(recipe.data / "fbank")
    assert [len(part) for part in splits.values()] == [8, 2, 2]

    listing = miniatures.seed_tts(recipe.root / "test lists", miniatures.chinese())
    config = recipe.run("--asr", tiny_model(), "--seed-tts-list", listing)
    assert (config["variant"], config["mel"]["name"], config["text"]["frontend"]) == ("v0", "bigvgan", "pinyin")
    assert config["vocoder"] == "nvidia/bigvgan_v2_24khz_100band_256x"
    recipe.score("test", [cut.id for cut in splits["test"]])
    assert recipe.score("seed_tts", ["seed-0", "seed-1"])["settings"]["language"] == "zh"


def command(action, corpus, dl_dir, *flags):
    main(["public-corpus", action, corpus, *map(str, ("--dl-dir", dl_dir, "--output-dir", dl_dir / "cuts", *flags))])


def prepare(corpus, dl_dir, *flags):
    for action in ("download", "prepare"):
        command(action, corpus, dl_dir, *SIZES, *flags)
    return disjoint_splits(dl_dir / "cuts")


def refusal(capsys, *args):
    with pytest.raises(SystemExit, match="1"):
        command(*args)
    return capsys.readouterr().err


@pytest.mark.parametrize("corpus", ["ljspeech", "libritts"])
def test_training_cuts_are_shuffled_and_have_the_normalized_text(corpus, tmp_path):
    getattr(miniatures, corpus)(tmp_path)
    cuts = prepare(corpus, tmp_path)["train"]
    assert [cut.id for cut in cuts] != sorted(cut.id for cut in cuts)
    assert all("one" in transcript(cut) for cut in cuts)


def test_libritts_holds_out_its_official_parts(tmp_path):
    miniatures.libritts(tmp_path)
    splits = prepare("libritts", tmp_path, "--parts", "Train-Clean-100, train-other-500", "--num-test", 50)
    speakers = {split: {cut.supervisions[0].speaker for cut in cuts} for split, cuts in splits.items()}
    assert speakers == {"train": {"19", "26", "20"}, "valid": {"84"}, "test": {"1089", "121"}}


def test_a_subset_of_wenetspeech4tts_takes_in_the_smaller_ones_only(tmp_path):
    corpus = miniatures.wenetspeech4tts(tmp_path)
    shutil.rmtree(corpus / "Basic")
    assert sum(map(len, prepare("wenetspeech4tts", tmp_path, "--parts", "Standard").values())) == 9


def test_wenetspeech4tts_is_read_in_pieces_that_are_kept_and_gives_the_cuts_of_lhotse(tmp_path, monkeypatch, capsys):
    corpus = miniatures.wenetspeech4tts(tmp_path)
    command("download", "wenetspeech4tts", tmp_path)
    expected = split_cuts(public_cuts._cuts(prepare_wenetspeech4tts(corpus, "Basic")["Basic"]), 2, 2)
    monkeypatch.setattr(public_cuts, "_PIECE_CUTS", 5)
    first, *_, last = sorted(corpus.glob("*/*/wavs/*.wav"), key=lambda path: path.name)
    status = first.stat()
    audio = last.read_bytes()
    last.write_bytes(b"no audio")
    assert str(last) in refusal(capsys, "prepare", "wenetspeech4tts", tmp_path, *SIZES)
    last.write_bytes(audio)
    first.write_bytes(b"it is not read again".ljust(status.st_size))
    os.utime(first, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert prepare("wenetspeech4tts", tmp_path) == expected
    assert not list(tmp_path.rglob(".partial*"))


@pytest.mark.parametrize("corpus", ["ljspeech", "libritts", "wenetspeech4tts"])
def test_audio_that_is_replaced_in_place_changes_the_stamp_and_the_cuts(corpus, tmp_path, capsys):
    def stamp():
        capsys.readouterr()
        command("stamp", corpus, tmp_path)
        return capsys.readouterr().out

    getattr(miniatures, corpus)(tmp_path)
    before, *others = prepare(corpus, tmp_path)["train"]
    first = stamp()
    assert stamp() == first
    path = Path(before.recording.sources[0].source)
    path.write_bytes(path.read_bytes()[:-8] + bytes(range(8)))
    assert stamp() != first
    after, *same = prepare(corpus, tmp_path)["train"]
    assert Summary.of(after).digest() != Summary.of(before).digest() and same == others


@pytest.mark.parametrize("corpus", ["ljspeech", "wenetspeech4tts"])
def test_held_out_cuts_stay_after_training_even_if_the_manifests_are_deleted(corpus, tmp_path):
    getattr(miniatures, corpus)(tmp_path)
    prepare(corpus, tmp_path)
    before = prepare(corpus, tmp_path, "--num-test", 3)
    note_training(tmp_path / "fbank")
    shutil.rmtree(tmp_path / "cuts")
    assert len(before["test"]) == 3 and prepare(corpus, tmp_path, "--num-test", 5) == before


def test_transcripts_that_would_stop_training_are_left_out(tmp_path):
    metadata = miniatures.ljspeech(tmp_path) / "metadata.csv"
    rows = ["LJ001-0001|...|...", f"LJ001-0002|a|{'word ' * 100}", *metadata.read_text().splitlines()[2:]]
    miniatures.write_lines(metadata, rows)
    ids = {cut.id for cuts in prepare("ljspeech", tmp_path).values() for cut in cuts}
    assert ids == {f"LJ001-{number:04d}" for number in range(3, 13)}


def test_only_the_missing_part_of_libritts_is_fetched(tmp_path, monkeypatch):
    corpus, asked = miniatures.libritts(tmp_path), []
    archive = shutil.make_archive(tmp_path / "served", "gztar", tmp_path, "LibriTTS/dev-clean")
    shutil.rmtree(corpus / "dev-clean")

    def serve(url, filename, **_):
        asked.append(Path(url).name)
        shutil.copy(archive, filename)

    monkeypatch.setattr(lhotse_libritts, "resumable_download", serve)
    assert len(prepare("libritts", tmp_path)["valid"]) == 2
    assert asked == ["dev-clean.tar.gz"]
    assert not list(corpus.glob(".partial*"))


@pytest.mark.parametrize("corpus", ["ljspeech", "libritts", "wenetspeech4tts"])
def test_a_failed_download_is_not_taken_for_the_corpus(corpus, tmp_path, capsys):
    for _ in range(2):
        assert "--dl-dir" in refusal(capsys, "download", corpus, tmp_path)
    assert str(tmp_path) in refusal(capsys, "prepare", corpus, tmp_path)


def test_damage_and_mistakes_are_named(tmp_path, capsys):
    archive = miniatures.wenetspeech4tts(tmp_path) / "Premium" / "WenetSpeech4TTS_Premium_0.tar.gz"
    archive.write_bytes(archive.read_bytes()[:50_000])
    assert f"{archive} is damaged" in refusal(capsys, "download", "wenetspeech4tts", tmp_path)
    assert "WenetSpeech4TTS_Premium_0 does not exist" in refusal(capsys, "prepare", "wenetspeech4tts", tmp_path)

    next(miniatures.libritts(tmp_path).glob("dev-clean/*/*/*.book.tsv")).unlink()
    assert "84_198.book.tsv" in refusal(capsys, "prepare", "libritts", tmp_path)
    assert "not dev-clean" in refusal(capsys, "prepare", "libritts", tmp_path, "--parts", "dev-clean")
    assert not (tmp_path / "cuts").exists()
