"""An unchanged floor is recognised once, and scoring shows progress within a batch."""

import json
import shutil
import sys

import pytest
import torch

from tests.ranks import wait_until
from tests.tones import command
from tts_core.audio.io import write_wav
from tts_core.evaluate import recognizer, score

OUTPUTS, FLOORS = [3000, 3100], [4000, 4100]  # each file is known by its number of samples


def write_noise(path, num_samples, seed=0):
    write_wav(path, 0.1 * torch.randn(num_samples, generator=torch.Generator().manual_seed(seed + num_samples)), 16000)


@pytest.fixture(scope="module")
def asr(tiny_model):
    return tiny_model()


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "out"
    for name, output, floor in zip("ab", OUTPUTS, FLOORS, strict=True):
        write_noise(folder / f"{name}.wav", output)
        write_noise(folder / "floor" / f"{name}.wav", floor)
    rows = ({"id": name, "text": "a b", "status": "ok", "companions": ["floor"]} for name in "ab")
    (folder / "results.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache/tts-core/transcripts"


@pytest.fixture
def run(asr, monkeypatch):
    """Scores a folder. Gives the lengths of the files that the model heard, and the utterances of score.json."""
    heard, recognize = [], recognizer._Ctc._recognize_one

    def spy(self, audio):
        heard.append(len(audio))
        return recognize(self, audio)

    def run(folder, *flags, model=asr):
        heard.clear()
        command("score", folder, "--asr", model, "--device", "cpu", *flags)
        return sorted(heard), json.loads((folder / "score.json").read_text())["utterances"]

    monkeypatch.setattr(recognizer._Ctc, "_recognize_one", spy)
    return run


def test_a_floor_is_recognised_once_whatever_its_folder(run, folder, asr, tmp_path):
    heard, first = run(folder)
    assert heard == OUTPUTS + FLOORS and len({row["floor"]["hypothesis"] for row in first}) == 2
    assert run(folder) == (OUTPUTS, first)
    other, moved = shutil.copytree(folder, tmp_path / "other"), shutil.copytree(asr, tmp_path / "moved")
    assert run(other, "--batch-size", 1, model=moved) == (OUTPUTS, first)


def test_changed_audio_is_recognised_again(run, folder):
    _, first = run(folder)
    write_noise(folder / "floor/a.wav", FLOORS[0], seed=1)
    heard, second = run(folder)
    assert heard == OUTPUTS + FLOORS[:1]
    assert first != second == run(folder, "--cache", False)[1]


@pytest.mark.parametrize("changed", ["model.safetensors", "vocab.json"])
def test_a_recogniser_that_changed_in_place_hears_all_again(run, folder, asr, tiny_model, tmp_path, changed):
    model = shutil.copytree(asr, tmp_path / "model")
    run(folder, model=model)
    if changed == "vocab.json":
        (model / changed).write_text((model / changed).read_text().replace('"A"', '"Z"'))
    else:
        shutil.copy(tiny_model(always_a=True) / changed, model)
    assert run(folder, model=model)[0] == OUTPUTS + FLOORS


def test_damaged_entries_are_replaced(run, folder, cache):
    _, first = run(folder)
    paths = sorted(cache.iterdir())
    one, two = (path.read_bytes() for path in paths)
    for contents in ((b"", b"\xff\n\xfe"), (one[:-1], two + b"A"), (two, one)):
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        assert run(folder) == (OUTPUTS + FLOORS, first)
        assert [path.read_bytes() for path in paths] == [one, two]


def test_a_cache_that_is_off_or_unwritable_loses_nothing(run, folder, tmp_path, capsys, monkeypatch):
    expected = run(folder, "--cache", False)
    assert not (tmp_path / "cache").exists()
    (tmp_path / "cache").write_text("a file stands in the way")
    assert run(folder) == expected
    assert capsys.readouterr().err.count("cannot keep transcripts") == 1
    for name in ("XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)  # nor does the user have an account
    assert run(folder) == expected
    assert "no transcripts are kept" in capsys.readouterr().err


@pytest.mark.parametrize(("is_terminal", "shown"), [(False, "Recognising: 1/4 files"), (True, "| 1/4 [")])
def test_progress_is_shown_before_the_first_batch_ends(run, folder, capsys, monkeypatch, is_terminal, shown):
    recognize, seen = recognizer._Ctc._recognize_one, []

    def stall_at_the_second_file(self, audio):
        if len(audio) == FLOORS[0]:
            wait_until(lambda: shown in capsys.readouterr().err)
            seen.append(shown)
        return recognize(self, audio)

    monkeypatch.setattr(recognizer._Ctc, "_recognize_one", stall_at_the_second_file)
    monkeypatch.setattr(score, "_FIRST_PROGRESS_S", 0.01)
    monkeypatch.setattr("tts_core.runtime.progress._LOG_INTERVAL_S", 3600)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    run(folder, "--batch-size", 8)
    assert seen == [shown]
