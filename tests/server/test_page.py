"""The page, in the system's Chromium."""

import os
import shutil
from itertools import pairwise

import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright

from tests.server.serving import TEXT, assert_says, expected, wait_until

expect.set_options(timeout=120_000)

RECORD_PLAYING = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when) {
  played.push([when, this.buffer.length]);
  start.call(this, when);
};
"""


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("TTS_CORE_NEED_CHROMIUM")
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.add_init_script(RECORD_PLAYING)
        yield page


def test_a_user_gives_the_key_listens_downloads_and_stops(page, locked_server, request):
    audio, urls, status = expected(), [], page.get_by_role("status")
    gate = request.getfixturevalue("gate")
    page.on("request", lambda sent: urls.append(sent.url))
    page.goto(locked_server.url("http"))
    expect(status).to_have_text("Enter this server's API key.")
    page.get_by_label("API key").fill("secret")
    page.get_by_label("Text").click()
    expect(page.get_by_role("option")).to_have_text(["voice", "tacotron", "tacotron/ann", "tacotron/bob"])

    def speak(text):
        page.get_by_label("Text").fill(text)
        page.get_by_role("button", name="Speak").click()

    gate.allow(1)
    speak(TEXT)
    expect(status).to_contain_text("so far")
    assert page.evaluate("played.length") > 0  # while the second sentence is still held back
    gate.allow(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download WAV").click()
    saved, rate = soundfile.read(download.value.path(), dtype="int16")
    assert rate == 24000
    assert_says(saved.tobytes(), audio)
    played = page.evaluate("played")
    assert sum(size for _, size in played) == len(audio)
    assert all(round(24000 * (later - when)) >= size for (when, size), (later, _) in pairwise(played))

    speak('<speak><break time="&lt;b&gt;bold"/>bad</speak>')
    expect(status).to_contain_text("<b>bold")

    page.get_by_label("Voice").select_option("tacotron/bob")
    speak("dad. cab.")
    wait_until(lambda: "dad." in gate.texts)
    page.get_by_role("button", name="Stop").click()
    expect(status).to_have_text("Stopped.")
    wait_until(lambda: locked_server.service.num_requests == 0)
    assert all(url.removeprefix("blob:").startswith(locked_server.url("http")) for url in urls)
