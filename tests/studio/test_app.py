"""The studio's requests: its guards and limits, dropped files, and the review."""

import numpy as np
import pytest
from starlette.testclient import TestClient

from tests import tones
from tests.ranks import wait_until
from tests.recipes.shell import _warm_bin
from tests.studio.speech import RATE, TEXTS, spoken, wav
from tts_core.base.tsv import write_tsv
from tts_core.studio import config, jobs
from tts_core.studio.app import make_app
from tts_core.studio.clips import Clip

NOISE = wav(np.random.default_rng(0).normal(0, 0.1, RATE))


@pytest.fixture
def client(project):
    return TestClient(make_app(project), base_url="http://localhost")


def call(client, name, **fields):
    response = client.post(f"/api/{name}", json=fields)
    assert response.status_code == 200, response.text
    return response.json()


def refusal(response):
    assert 400 <= response.status_code < 500
    return response.json()["error"]["message"]


def drop(client, name, content):
    return client.post("/api/file", params={"name": name}, content=content)


def test_other_sites_are_refused(client):
    assert "open it as localhost" in refusal(client.get("/", headers={"host": "example.test"}))
    assert "may not use" in refusal(client.post("/api/state", json={}, headers={"origin": "http://example.test"}))
    assert client.get("/api/state").status_code == 405


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("api/take?sentence=Hello", b"not audio", "cannot read the take as audio"),
        ("api/take?sentence=...", NOISE, "no letter or digit"),
        ("api/file?name=notes.pdf", b"%PDF", "notes.pdf is not a recording"),
        ("api/file?name=song.mp3", b"<html>", "song.mp3 is not audio"),
        ("api/correct", b'{"clip_id": "gone", "text": "Hello.", "keep": false}', "no longer in the table"),
        ("api/paste", b'{"text": 1}', "text: Input should be a valid string"),
        ("api/paste", b"[" * 9000, "a JSON object"),
        ("api/train", b'{"insist": false}', "nothing to train on"),
        ("api/download", b'{"version": "..", "for_piper": false}', "no longer there"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_bad_input_gets_a_sentence_and_leaves_no_file(client, project, path, body, message):
    before = {each for each in project.root.rglob("*") if each.is_file()}
    assert message in refusal(client.post(f"/{path}", content=body))
    assert {each for each in project.root.rglob("*") if each.is_file()} == before


def test_a_dropped_file_stays_in_the_folder_and_within_the_limit(client, project, monkeypatch):
    assert drop(client, "../../<b>a.WAV", NOISE).is_success
    assert "rename this one" in refusal(drop(client, "../../<b>a.WAV", wav(np.ones(RATE) / 2)))
    monkeypatch.setattr(config, "MAX_FILE_BYTES", 1000)
    assert "split it" in refusal(drop(client, "b.wav", iter([NOISE[:900], NOISE[900:]])))
    assert call(client, "state")["incoming"]["names"] == ["_._..__b_a.WAV"]
    call(client, "discard-files")
    assert not list(project.root.parent.rglob("*.WAV"))


@pytest.mark.slow
def test_a_long_file_is_cut_and_a_clip_without_words_waits_for_them(client, project, monkeypatch):
    monkeypatch.setattr(jobs, "PROGRAMS", _warm_bin())
    parts = [spoken(text, pause_s=2) for text in TEXTS]
    ends = np.cumsum([len(part) / RATE for part in parts])
    cues = (
        f"00:{end - len(part) / RATE + 2:06.3f} --> 00:{end - 2:06.3f}\n{text}\n"
        for text, part, end in zip(TEXTS, parts, ends, strict=True)
    )
    files = {"talk.wav": wav(np.concatenate(parts)), "talk.vtt": "\n".join(["WEBVTT\n", *cues])}
    for name, content in (files | {"a.wav": wav(parts[0]), "a.txt": TEXTS[0], "b.wav": wav(parts[1])}).items():
        assert drop(client, name, content).is_success
    call(client, "add-files")
    wait_until(lambda: jobs.Job(project.root / "incoming/.log").status != "running")
    state = call(client, "state")
    assert state["incoming"]["names"] == [], state["incoming"]
    first, second, *sentences = state["clips"]
    assert (first["text"], [clip["text"] for clip in sentences]) == (TEXTS[0], TEXTS)
    assert second["doubt"] == "left out: no .txt beside the audio"
    call(client, "correct", clip_id=second["id"], text=TEXTS[1], keep=False)
    assert call(client, "state")["speech_s"] == pytest.approx(state["speech_s"] + len(parts[1]) / RATE, abs=0.01)
    played = client.post("/api/play", json={"clip_id": sentences[-1]["id"]}).content
    assert len(played) / 48000 == pytest.approx(sentences[-1]["seconds"], abs=0.01)


def test_what_preparation_finds_is_listed_until_it_is_corrected_or_kept(client, project):
    good, folder = spoken(TEXTS[0]), project.table.path.parent
    for name, samples in {"a": good, "b": good / 2, "loud": 10 * good}.items():
        (folder / f"{name}.wav").write_bytes(wav(samples))
    project.table.write([Clip(name, f"{name}.wav", text="=Some words.") for name in ("a", "b", "loud", "lost")])

    def imported():
        tones.command("import-corpus", project.table.path, "--output-dir", project.data / "corpus")
        return [clip["doubt"] for clip in call(client, "state")["clips"]]

    misfit = ("b", "=Some words.", "left out: the transcript does not fit the audio; --keep-misfits True keeps it")
    write_tsv(project.data / "aligned/suspects.tsv", ("id", "text", "note"), [misfit])
    good, misfit, loud, lost = imported()
    assert (good, misfit) == ("", "left out: the transcript does not fit the audio")
    assert loud.startswith("left out: clipped") and "--" not in loud and "lost.wav is missing" in lost
    call(client, "correct", clip_id="b", text=TEXTS[0], keep=False)
    call(client, "correct", clip_id="loud", text="=Some words.", keep=True)
    call(client, "delete", clip_id="lost")
    assert imported() == ["", "", ""] and "loud" not in (project.data / "corpus/rejected.tsv").read_text()
