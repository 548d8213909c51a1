"""Intervals, verdicts, and the page of tts-core compare."""

import json
from urllib.parse import unquote

import numpy as np
import pytest

from tests.checkpoint.parts import refusal
from tests.evaluate.test_score import Page
from tests.tones import command
from tts_core.base.files import file_digest
from tts_core.evaluate.significance import interval, p_value

NOISE = np.random.default_rng(1).normal(size=(2, 100))
MARKUP = "<script>a</script> {{ 7*7 }}"


def means(values):
    return np.stack([values, np.ones(len(values))], axis=1)


def write_run(folder, qualities, errors=1, asr="whisper"):
    folder.mkdir()
    utterances = []
    for number, quality in enumerate(qualities):
        wav = folder / f"u #{number}.wav"
        wav.write_text(str(quality))
        entry = {"id": wav.stem, "text": MARKUP, "hypothesis": MARKUP, "status": "ok", "audio_digest": file_digest(wav)}
        utterances.append(entry | {"quality": quality, "word_errors": errors, "num_words": 10})
    (folder / "score.json").write_text(
        json.dumps({"settings": {"asr": asr, "language": "en"}, "utterances": utterances})
    )
    return folder


@pytest.fixture
def compare(tmp_path, capsys):
    def compare(*folders):
        command("compare", *folders, "--output", tmp_path / "pages/report.html")
        return capsys.readouterr().out

    return compare


def test_the_interval_of_a_mean_is_seeded_and_agrees_with_theory():
    values = NOISE[0]
    bounds = interval(means(values))
    assert bounds == pytest.approx(values.mean() + np.array([-1.96, 1.96]) * values.std() / 10, abs=0.015)
    assert bounds == interval(means(values)) and interval(means(values[:1])) is None


@pytest.mark.parametrize("count", [3, 5, 6])
def test_winning_every_utterance_is_as_likely_as_that_many_equal_coins(count):
    assert p_value(means(np.ones(count)), means(np.zeros(count))) == pytest.approx(2 / 2**count, rel=0.2)


def test_a_small_steady_gain_is_beyond_chance_and_noise_is_not(compare, tmp_path):
    qualities, noise = 3 + NOISE[0, :20] / 2, NOISE[1, :20] - NOISE[1, :20].mean()
    base = write_run(tmp_path / "base", qualities)
    steady = write_run(tmp_path / "<b>steady", qualities + 0.05 + noise / 100, errors=2)
    noisy = write_run(tmp_path / "noisy", qualities + 0.05 + noise / 2)
    first, second, _ = compare(base, steady, noisy).split("\n\n")
    assert "Beyond chance: WER is worse; predicted quality is better." in first and "+0.05 (+0.05 to +0.05)" in first
    assert "No difference is beyond chance" in second

    page = Page(tmp_path / "pages")
    assert not page.inside("script") and MARKUP in page.inside("p") and str(steady) in page.inside("b")
    players = [tmp_path / "pages" / unquote(attrs["src"]) for tag, attrs in page.tags if tag == "audio"]
    assert len(players) == 60 and all(path.is_file() for path in players)


def test_what_cannot_be_compared_is_said(compare, tmp_path):
    printed = compare(write_run(tmp_path / "a", [2, 2.1, 2.2]), write_run(tmp_path / "b", [4] * 5, asr="other"))
    assert "too few utterances" in printed and "left out: 2" in printed and "different asr: WER." in printed


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("score.json", None, "run tts-core score"),
        ("score.json", lambda text: text[:-5], "is damaged"),
        ("score.json", lambda text: text.replace('"quality": 3', '"quality": "3"'), "is damaged"),
        ("score.json", lambda text: text.replace("7*7", "other"), "no utterance in common"),
        ("u #0.wav", lambda text: "new", "has changed since it was scored"),
    ],
)
def test_a_bad_folder_gets_one_line(compare, tmp_path, capsys, file, change, message):
    folders = [write_run(tmp_path / name, [3, 4]) for name in "ab"]
    path = folders[1] / file
    path.write_text(change(path.read_text())) if change else path.unlink()
    with pytest.raises(SystemExit, match="1"):
        compare(*folders)
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_comparison_replaces_only_a_comparison(tmp_path, capsys):
    folders = [write_run(tmp_path / name, [3.0, 4.0]) for name in "ab"]
    for _ in range(2):
        command("compare", *folders, "--output", tmp_path / "compare.html")
    (report := tmp_path / "a/report.html").write_text("<title>Scores of a</title>")
    assert "is not a comparison" in refusal(capsys, "compare", *folders, "--output", report)
