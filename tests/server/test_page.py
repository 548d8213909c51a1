"""The page, in the system's Chromium."""

import os
import re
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


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("TTS_CORE_NEED_CHROMIUM")
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.add_init_script(RECORD_PLAYING)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def button(page, name):
    return page.get_by_role("button", name=name)


def speak(page, text):
    page.get_by_label("Text").fill(text)
    button(page, "Speak").click()


def enter_key(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_label("Text").click()


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download WAV").click()
    saved, rate = soundfile.read(download.value.path(), dtype="int16")
    assert rate == 24000
    return saved.tobytes()


def test_a_user_gives_the_key_listens_downloads_and_stops(page, locked_server, request):
    audio, urls, status = expected(), [], page.get_by_role("status")
    gate = request.getfixturevalue("gate")
    page.on("request", lambda sent: urls.append(sent.url))
    page.goto(locked_server.url("http"))
    expect(status).to_have_text("Enter this server's API key.")
    enter_key(page, "secret")
    expect(page.get_by_role("option")).to_have_text(["voice", "tacotron", "tacotron/ann", "tacotron/bob"])

    gate.allow(1)
    speak(page, TEXT)
    expect(status).to_have_text("Speaking…")
    assert page.evaluate("played.length") > 0  # while the second sentence is still held back
    gate.allow(2)
    assert_says(downloaded(page), audio)
    played = page.evaluate("played")
    assert sum(size for _, size in played) == len(audio)
    assert all(round(24000 * (later - when)) >= size for (when, size), (later, _) in pairwise(played))

    speak(page, '<speak><break time="&lt;b&gt;bold"/>bad</speak>')
    expect(status).to_contain_text("<b>bold")

    page.get_by_label("Voice").select_option("tacotron/bob")
    speak(page, "dad. cab.")
    wait_until(lambda: "dad." in gate.texts)
    page.get_by_role("button", name="Stop").click()
    expect(status).to_have_text("Stopped.")
    wait_until(lambda: locked_server.service.num_requests == 0)
    assert all(url.removeprefix("blob:").startswith(locked_server.url("http")) for url in urls)
    assert_says(downloaded(page), audio)  # which neither the refusal nor the stop has replaced


def test_speech_that_was_stopped_can_be_downloaded(page, server, request):
    first, gate = expected("bad cab."), request.getfixturevalue("gate")
    page.goto(server.url("http"))
    gate.allow(1)
    speak(page, TEXT)
    expect(page.locator("#time")).to_contain_text(f"/ 0:{len(first) / 24000:04.1f}")
    button(page, "Stop").click()
    assert_says(downloaded(page), first)


def test_another_take_is_another_seed(page, server):
    page.goto(server.url("http"))
    page.get_by_label("Take").fill("3")
    speak(page, "bad cab.")
    expect(page.get_by_role("status")).to_contain_text("s of speech")
    assert_says(downloaded(page), expected("bad cab.", seed=3))


def test_the_voices_are_fetched_again_and_the_choice_is_kept(page, locked_server):
    status = page.get_by_role("status")
    page.clock.install()
    page.route("**/voices", lambda route: route.abort(), times=1)
    page.goto(locked_server.url("http"))
    expect(status).to_contain_text("Check that tts-core serve is running")
    page.clock.fast_forward(3000)
    enter_key(page, "secret")
    page.get_by_label("Voice").select_option("tacotron/bob")
    enter_key(page, "ключ")
    expect(status).to_contain_text("That is not this server's API key")
    enter_key(page, "secret")
    expect(status).to_be_empty()
    expect(page.get_by_label("Voice")).to_have_value("tacotron/bob")


def test_each_trouble_is_a_sentence_that_says_what_to_do(page, server):
    status = page.get_by_role("status")
    page.goto(server.url("http"))
    speak(page, "Bad ʔ. Cab ʔʔ. ʔʔʔ dab.")
    expect(status).to_contain_text("left out: ʔ, ʔʔ, ʔʔʔ.")
    expect(status).to_contain_text("s of speech")
    speak(page, "a" * 30_000)
    expect(status).to_have_text("The text has 30,000 characters, and this server takes 300. Speak it in parts.")
    page.route("**/speech", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
    speak(page, "bad.")
    expect(status).to_have_text("The server failed with status 502: see its log.")
    page.route("**/speech", lambda route: route.abort())
    speak(page, "bad.")
    expect(status).to_contain_text("Check that tts-core serve is running")


def test_one_player_does_what_it_shows_on_a_phone(page, server, gate):
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(server.url("http"))
    time, seek = page.locator("#time"), page.get_by_role("slider")
    page.get_by_role("status").evaluate(
        "node => { window.said = []; new MutationObserver(() => said.push(node.textContent))"
        ".observe(node, { childList: true }) }"
    )
    page.get_by_label("Speed").fill("1.33")
    gate.allow(1)
    speak(page, '<speak>bad. <break time="50s"/> cab. dab.</speak>')
    expect(time).to_have_text(re.compile(r"^0:(?!00\.0)"))  # while the rest is still to come
    gate.open()
    expect(page.get_by_role("status")).to_contain_text("s of speech")
    assert len(page.evaluate("said")) == 3
    assert seek.bounding_box()["width"] > 300 and page.evaluate("document.documentElement.scrollWidth") == 390

    button(page, "Stop").click()
    expect(button(page, "Stop")).to_be_disabled()
    seek.fill("30")
    expect(time).to_contain_text("0:30.0 /")
    page.evaluate("played.length = 0")
    button(page, "Play").click()
    assert sum(size for _, size in page.evaluate("played")) == len(downloaded(page)) // 2 - 30 * 24000
    expect(button(page, "Stop")).to_be_enabled()
    seek.press("End")
    expect(button(page, "Play")).to_be_visible()
