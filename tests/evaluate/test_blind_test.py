"""The blind test of tts-core compare, in Chromium, and the merging of its answers."""

import base64
import io
import json

import numpy as np
import pytest
import soundfile
from scipy.stats import binomtest

from tests import tones
from tests.checkpoint.parts import refusal
from tests.evaluate.browser import fits_a_phone, opened
from tts_core.evaluate.preferences import Answer, Preference, wilson

MARKUP = "</script><img src=x onerror=alert(1)> {{ 7*7 }}"


def write_run(folder, letters, level=0.1, rate=24000, count=8):
    folder.mkdir()
    for number in range(count):
        soundfile.write(folder / f"u{number}.wav", tones.speak(letters, rate, level), rate)
    rows = [{"id": f"u{number}", "text": f"{number} {MARKUP}", "status": "ok"} for number in range(count)]
    (folder / "results.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture
def blind(tmp_path):
    folders = write_run(tmp_path / "before", "abc", 0.02, 16000), write_run(tmp_path / "<b>after", "def", 0.5)
    tones.command("compare", *folders, "--blind", True, "--output", tmp_path / "sent/blind.html")
    return tmp_path / "sent/blind.html"


def answer(page, liked):
    """Chooses by the sound alone, and with the keyboard. Returns the sentence and the side."""
    sources = page.locator("audio").evaluate_all(
        "async all => { for (const x of all) await x.play(); return all.map(x => x.src); }"
    )
    clips = [soundfile.read(io.BytesIO(base64.b64decode(each.split(",")[1]))) for each in sources]
    assert clips[0][0].std() == pytest.approx(clips[1][0].std(), rel=0.05)
    heard, sentence = [tones.transcribe(*clip) for clip in clips], page.inner_text("#sentence")
    name = f"{'AB'[heard.index(liked)]} is better" if liked else "No preference"
    page.get_by_role("button", name=name, disabled=False).press("Enter")
    return sentence, name[0]


def save(page, path):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(path)
    return path


def test_listeners_choose_blindly_and_their_answers_merge(blind, tmp_path, capsys):
    def merged(*paths):
        capsys.readouterr()
        tones.command("compare", "--answers", *paths)
        return capsys.readouterr().out

    with opened(blind) as page:
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="A is better").press("Enter")
        assert page.inner_text("#progress") == "Pair 1 of 8"  # nothing was played
        answer(page, "abc")
        page.get_by_role("button", name="Previous pair").click()
        first = [answer(page, "def") for _ in range(3)]
        early = save(page, tmp_path / "early.json")
        page.reload()
        assert page.inner_text("#progress") == "Pair 4 of 8" and fits_a_phone(page)
        assert "after" not in page.inner_text("body") and not page.locator("img").count()
        first += [answer(page, "def") for _ in range(5)]
        assert sorted(side for _, side in first) == [*"AAAABBBB"]
        assert sorted(text for text, _ in first) == [f"{number} {MARKUP}" for number in range(8)]
        shown, one = page.inner_text("#verdicts"), save(page, tmp_path / "one.json")
        assert "<b>after wins." in shown and "100% of the preferences (95% interval 60% to 100%)" in shown

        page.get_by_role("button", name="New listener").click()
        second = [answer(page, liked) for liked in ("abc", "abc", None, *["def"] * 5)]
        assert [text for text, _ in second] != [text for text, _ in first]
        shown_next, two = page.inner_text("#verdicts"), save(page, tmp_path / "two.json")
        assert "could be chance" in shown_next
    for path, text in ((one, shown), (two, shown_next)):
        assert set(filter(None, text.splitlines())) == set(merged(path).splitlines()[1:])
    both = merged(one, early, two, one)
    assert "by 2 listeners" in both and "<b>after 13, before 2, neither 1" in both
    assert str(tmp_path) not in blind.read_text()


def test_what_cannot_be_tested_or_merged_is_refused(blind, tmp_path, capsys):
    before = tmp_path / "before"
    for flags, message in [
        ((before, write_run(tmp_path / "same", "abc", 0.02, 16000)), "the same audio"),
        ((before, tmp_path), "results.jsonl does not exist"),
        ((before, before, "--num-pairs", 201), "200 pairs"),
    ]:
        assert message in refusal(capsys, "compare", *flags, "--blind", True, "--output", blind)
    assert "not a comparison" in refusal(capsys, "compare", before, before, "--output", blind)
    saved = {"test": "a", "runs": ["x", "y"], "listener": "1", "answers": [{"run": 1, "id": "u", "choice": "other"}]}
    (good := tmp_path / "good.json").write_text(json.dumps(saved), "utf-8-sig")
    for text, message in [
        (json.dumps(saved | {"test": "b"}), "another test"),
        (json.dumps(saved).replace("other", "both"), "not a file of answers"),
        (json.dumps(saved | {"runs": 2}), "not a file of answers"),
        (blind.read_text(), "not a file of answers"),
    ]:
        (tmp_path / "bad.json").write_text(text)
        assert message in refusal(capsys, "compare", "--answers", good, tmp_path / "bad.json")


@pytest.mark.parametrize(("wins", "count"), [(0, 5), (6, 6), (1, 7), (21, 30)])
def test_the_interval_agrees_with_scipy(wins, count):
    assert wilson(wins / count, count) == pytest.approx(binomtest(wins, count).proportion_ci(method="wilsoncc"))


@pytest.mark.parametrize(("sentence_spread", "listener_spread"), [(0, 0), (2, 0), (0, 1), (2, 1)])
def test_equal_runs_seldom_get_a_winner_however_alike_the_answers(sentence_spread, listener_spread):
    rng, winners = np.random.default_rng(0), 0
    for _ in range(200):
        leaning = rng.normal(0, listener_spread, (8, 1)) + rng.normal(0, sentence_spread, 20) + rng.normal(size=(8, 20))
        answers = [Answer(who, 1, what, "other" if x > 0 else "baseline") for (who, what), x in np.ndenumerate(leaning)]
        winners += Preference("a", "b", answers).lines()[-1].endswith("wins.")
    assert winners <= 16  # 5% would be 10, give or take 3
