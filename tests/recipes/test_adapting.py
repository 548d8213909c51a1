"""The custom recipe's choice of what a voice starts from, and adapting the base with it."""

import json
import shutil

import pytest
import soundfile

from tests import tones
from tests.checkpoint.parts import refusal
from tests.recipes.shell import EGS, call, copy_of
from tts_core.data.manifests import manifest_path, write_lines
from tts_core.pretrained import shipped

pytest.importorskip("piper")


def write_corpus(data, hours=0.1):
    cut = {"id": "a", "duration": 3600 * hours, "supervisions": [{"text": "a"}]}
    write_lines(data / "corpus/cuts.jsonl.gz", [json.dumps(cut).encode()])


@pytest.fixture
def choose(tmp_path, capsys):
    write_corpus(tmp_path)

    def choose(*flags, language="de"):
        """Whether there is a bundle to start from, and the one line that says why."""
        tones.command("starting-point", "--data-dir", tmp_path, *(["--language", language] if language else []), *flags)
        [line] = capsys.readouterr().out.splitlines()
        return (tmp_path / "pretrained/model.safetensors").exists(), line

    return choose


@pytest.mark.parametrize(
    ("flags", "language", "reason"),
    [
        (["--mel", "bigvgan"], "en", "--mel bigvgan"),
        (["--frontend", "char"], "en", "--frontend char"),
        ([], None, "--language none"),
        ([], "ja", "--language ja takes --frontend char"),
    ],
)
def test_what_the_base_cannot_serve_trains_from_scratch_until_it_can(choose, tmp_path, capsys, flags, language, reason):
    assert choose()[0]
    adapts, line = choose(*flags, language=language)
    assert not adapts and reason in line
    insisting = (
        "--data-dir",
        tmp_path,
        "--from-scratch",
        False,
        *flags,
        *(["--language", language] if language else []),
    )
    assert reason in refusal(capsys, "starting-point", *insisting)
    assert choose()[0]


def test_a_choice_stands_until_another_is_asked_for(choose, tone_bundles, tmp_path, monkeypatch):
    def weights():
        return (tmp_path / "pretrained/model.safetensors").read_bytes()

    assert not choose("--from-scratch", True)[0] and not choose()[0]
    own = shutil.copytree(tone_bundles["aligned"], tmp_path / "own")
    choose("--pretrained-model-path", own)
    shutil.rmtree(own)
    assert choose()[0] and weights() == (tone_bundles["aligned"] / "model.safetensors").read_bytes()
    choose("--from-scratch", False)
    base = (shipped.BASE / "model.safetensors").read_bytes()
    monkeypatch.setattr(shipped, "BASE", tone_bundles["padded"])  # as after an upgrade
    (tmp_path / "start.json").write_text(json.dumps({"kind": "base", "description": "In other words"}))
    assert choose()[0] and weights() == base


@pytest.mark.parametrize(("hours", "device", "adapts"), [(5, "cuda", False), (5, "cpu", True), (1, "cuda", True)])
def test_hours_of_speech_on_a_gpu_train_from_scratch(choose, tmp_path, hours, device, adapts):
    write_corpus(tmp_path, hours)
    assert choose("--device", device)[0] == choose("--device", "cpu")[0] == adapts


def test_a_folder_of_the_users_is_not_replaced_by_the_copy(tmp_path, capsys):
    write_corpus(tmp_path)
    (tmp_path / "pretrained").mkdir()
    (tmp_path / "pretrained/mine.pt").write_text("mine")
    assert "is in the way" in refusal(capsys, "starting-point", "--data-dir", tmp_path, "--language", "en")
    tones.command("starting-point", "--data-dir", tmp_path, "--from-scratch", True)
    assert (tmp_path / "pretrained/mine.pt").read_text() == "mine"


def test_data_without_a_record_keeps_its_sets_and_stays_from_scratch(tmp_path):
    folder, metadata = copy_of("custom/f5_tts", tmp_path / "f5"), tones.write_corpus(tmp_path / "voice", 12)
    data = tmp_path / "data"
    tones.command("import-corpus", metadata, "--output-dir", data / "corpus")
    tones.command("split", data / "corpus/cuts.jsonl.gz", "--output-dir", data / "cuts")
    tones.command(
        "vocabulary", manifest_path(data / "cuts", "train"), "--output-dir", data / "lang", "--language", "en"
    )
    before = {path: path.read_bytes() for path in data.glob("cuts/*.gz")}
    for options in (["--metadata", metadata], []):
        assert "Training from scratch" in call(folder, "./prepare.sh", "--stop-stage", 1, *options)
        assert {path: path.read_bytes() for path in before} == before


def test_a_few_clips_adapt_the_base_and_the_project_can_move(tmp_path, tiny_model):
    folder, clips = copy_of("custom/f5_tts", tmp_path / "here/f5"), tmp_path / "clips"
    clips.mkdir()
    for number, text in enumerate(["Good day.", "See you.", "Why not?"]):
        soundfile.write(clips / f"{number}.wav", tones.speak("abc def ghi jkl"[number:]), 24000)
        (clips / f"{number}.txt").write_text(text)
    assert "--language none" in call(folder, "./prepare.sh", "--metadata", clips, status=1)
    briefly = ("--aligner-steps", 1, "--vocoder-steps", 0, "--keep-misfits", True, "--train-anyway", True)
    output = call(folder, "./prepare.sh", "--language", "en", *briefly)
    assert "Adapting the base" in output and "bring at least 30 s" in output and "test: 0 cuts" in output
    training = ("--stage", 2, "--stop-stage", 2, "--device", "cpu", "--", "--max-cuts", 1)
    assert "--size tiny cannot apply" in call(folder, "./run.sh", *training, "--size", "tiny", status=1)
    call(folder, "./run.sh", *training, "--max-steps", 1)

    folder = (tmp_path / "here").rename(tmp_path / "there") / "f5"
    (folder / "mine.txt").write_text("A new day.\n")
    options = ("--device", "cpu", "--asr", tiny_model(), "--sentences", "mine.txt")
    output = call(folder, "./run.sh", *options, "--", "--max-cuts", 1, "--max-steps", 2)
    assert "Adapting the base" in output and "after update 1" in output
    export, vocoder = folder / "exp/export", "vocoder/model.safetensors"
    assert not list(export.rglob("*.wav")) and "holds a training recording" not in output
    assert (export / vocoder).read_bytes() == (shipped.BASE / vocoder).read_bytes()
    score = json.loads((folder / "exp/infer/sentences/score.json").read_text())
    assert score["counts"]["ok"] == 1 and score["voice_similarity"] > 0 and score["speaker"]["num_utterances"] == 3


def test_the_sentences_to_score_are_not_those_that_asterisk_en_is_tested_on():
    own, everyday = (
        [line for path in EGS.glob(pattern) for line in path.read_text("utf-8").splitlines()]
        for pattern in ("custom/TTS/f5_tts/local/sentences_*.txt", "asterisk_en/TTS/f5_tts/local/everyday_*.txt")
    )
    assert len(own) == len(set(own) - set(everyday)) >= 100
