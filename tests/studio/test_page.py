"""From an empty folder to a voice that speaks in Piper, in Chromium, with real recordings as its microphone."""

import os
import re
import shutil
import socket
import zipfile

import numpy as np
import piper
import pytest
import torch
from playwright.sync_api import expect, sync_playwright

import tts_core
from tests.evaluate.browser import PHONE
from tests.ranks import PROCESSES, free_ports, wait_until
from tests.recipes.shell import _warm_bin
from tests.studio.speech import RATE, TEXTS, spoken, wav
from tts_core.cli.main import main
from tts_core.studio import jobs
from tts_core.studio.script import CONSENT
from tts_core.studio.takes import is_misread

expect.set_options(timeout=120_000)

RECIPE_TIMEOUT_MS = 900_000
WATCH_THE_MICROPHONE = """
const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = async (wish) => {
  const stream = await open(wish);
  window.settings = stream.getTracks()[0].getSettings();
  return stream;
};
"""


def run_studio(programs, *args):
    jobs.PROGRAMS = programs
    main(["studio", *map(str, args)])


class Studio:
    def __init__(self, folder):
        self.folder, [self.port] = folder, free_ports(1)

    def start(self):
        self.process = PROCESSES.Process(target=run_studio, args=(_warm_bin(), self.folder, "--port", self.port))
        self.process.start()
        wait_until(lambda: self._is_listening() or not self.process.is_alive())

    def kill(self):
        self.process.kill()
        self.process.join()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@pytest.fixture
def studio(tmp_path):
    studio = Studio(tmp_path / "my voice")
    studio.start()
    yield studio
    studio.kill()
    jobs.Job(studio.folder / "f5_tts/exp/studio.log").stop()


@pytest.fixture
def microphone(tmp_path):
    """Chromium plays this file from its start each time that the page opens the microphone."""
    return tmp_path / "microphone.wav"


@pytest.fixture
def page(microphone):
    if not (chromium := shutil.which("chromium")):
        assert not os.environ.get("TTS_CORE_NEED_CHROMIUM")
        pytest.skip("Chromium is not installed")
    fakes = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    fakes.append(f"--use-file-for-fake-audio-capture={microphone}%noloop")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium, args=fakes) as browser:
        page, errors = browser.new_page(viewport=PHONE), []
        page.set_default_timeout(120_000)
        page.add_init_script(WATCH_THE_MICROPHONE)
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        yield page
        assert not errors


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def go_to(page, step):
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    page.get_by_role("navigation").get_by_role("link", name=step).press("Enter")
    expect(page.get_by_role("heading", name=step, exact=True)).to_be_focused()


def say(page, microphone, text):
    """Presses the space bar, speaks, and presses it again."""
    microphone.write_bytes(wav(samples := spoken(text, pause_s=1.5)))
    expect(button(page, "Record")).to_be_focused()
    expect(button(page, "Record")).to_be_enabled()
    page.keyboard.press("Space")
    expect(page.get_by_role("timer")).to_have_text(re.compile(rf"^([{len(samples) // RATE}-9]|\d\d) s"))
    page.keyboard.press("Space")


def shorten(folder, recogniser):
    """Edits the recipe as its user might, to train a few updates and to score one sentence."""
    with (folder / "data/options.txt").open("a") as options:
        options.write("aligner_steps=1\nvocoder_steps=0\ntrain_anyway=True\n")
    run, train = folder / "f5_tts/run.sh", folder / "f5_tts/train.py"
    run.write_text(re.sub(r"(?m)^asr=\S*", f"asr={recogniser}", run.read_text()))
    train.write_text(f"import sys\nsys.argv += ['--max-steps', '2', '--device', 'cpu']\n{train.read_text()}")
    (folder / "f5_tts/local/sentences_en.txt").write_text("A new day.\n")


def downloaded(page, name, folder):
    with page.expect_download(timeout=RECIPE_TIMEOUT_MS) as download:
        button(page, name).click()
    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(folder)
    return folder / download.value.suggested_filename.removesuffix(".zip")


def record(page, studio, microphone):
    advice, sentence = page.locator("#advice"), page.locator("#sentence")
    button(page, "Record").focus()
    say(page, microphone, TEXTS[1])
    expect(advice).to_have_text("The microphone and the room sound good.")
    settings = page.evaluate("settings")
    assert not any(settings[name] for name in ("echoCancellation", "noiseSuppression", "autoGainControl"))

    expect(sentence).to_have_text(CONSENT["en"])
    say(page, microphone, TEXTS[0])
    expect(advice).to_contain_text("does not sound like the sentence shown")
    button(page, "Keep it anyway").click()
    page.get_by_text("Read a text of your own").click()
    page.get_by_label("Paste any text").fill(" ".join(TEXTS[1:3]))
    button(page, "Use this text").click()
    expect(page.locator("#status")).to_have_text("2 sentences to read.")
    say(page, microphone, sentence.text_content())
    expect(advice).to_contain_text("Saved.")

    studio.kill()
    say(page, microphone, sentence.text_content())
    expect(advice).to_contain_text("not saved yet")
    studio.start()
    expect(advice).to_contain_text("Saved.")

    files = {
        "<i>a.wav": wav(spoken(TEXTS[3])),
        "<i>a.txt": TEXTS[3].encode(),
        "b.wav": wav(spoken(TEXTS[4])),
        "c.mp3": b"?",
    }
    page.locator("#files").set_input_files([{"name": name, "mimeType": "", "buffer": files[name]} for name in files])
    expect(page.locator("#status")).to_contain_text("c.mp3 is not audio")
    expect(page.locator("#minutes")).to_contain_text("in 4 clips")


def review(page):
    doubted = page.get_by_role("form", name="added-1-0002")
    button(doubted, "Play").click()
    expect(page.get_by_role("group", name="Player")).to_be_visible()
    button(doubted, "Delete").focus()
    page.once("dialog", lambda dialog: dialog.accept())
    page.keyboard.press("Enter")
    expect(page.locator("#review-summary")).to_contain_text("None of 4 clips is in doubt")
    page.get_by_label("Show every clip").check()
    page.get_by_label("The words of take-0001").fill(TEXTS[0])
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text("Saved take-0001.")


def test_a_voice_whose_scoring_failed_is_still_offered(page, studio):
    page.goto(f"http://127.0.0.1:{studio.port}/#train")
    (exp := studio.folder / "f5_tts/exp").mkdir()
    (exp / "studio.log").write_text("error: the hub cannot be reached\nExit status 1\n")
    expect(page.locator("#training")).to_have_text("Training failed. The hub cannot be reached.")
    (exp / "export").mkdir()
    (exp / "export/config.json").touch()
    expect(page.locator("#training")).to_contain_text("The voice is ready, but testing it failed. The hub")
    expect(page.get_by_role("link", name="Listen to the voice")).to_be_visible()


@pytest.mark.slow
def test_from_an_empty_folder_to_a_voice_in_piper(page, studio, microphone, tmp_path, tiny_model):
    page.goto(f"http://127.0.0.1:{studio.port}")
    record(page, studio, microphone)
    go_to(page, "Review")
    review(page)

    go_to(page, "Train")
    shorten(studio.folder, tiny_model())
    button(page, "Train").click()
    expect(page.locator("#time-left")).to_contain_text("Time left: about")
    studio.kill()
    studio.start()
    page.reload()
    expect(page.locator("#training")).to_have_text(re.compile("The voice is ready|failed"), timeout=RECIPE_TIMEOUT_MS)
    assert "failed" not in page.locator("#training").text_content(), page.locator("#log").text_content()

    go_to(page, "Listen")
    expect(page.locator("#scores")).to_contain_text("Clarity: a speech recogniser got")
    assert sorted(page.locator("#original option").all_text_contents()) == sorted(TEXTS[:4])
    page.get_by_label("Type anything").fill(text := "Would you like a cup of tea in the garden?")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("link", name="Download WAV")).to_be_visible()
    button(page, "Hear the speaker").click()
    expect(page.locator("#status")).to_have_text("This is the speaker's own recording.")

    bundle = downloaded(page, "Download as a bundle", tmp_path)
    assert tts_core.load(bundle, device="cpu").synthesize("Hello.").audio.any()
    voice = piper.PiperVoice.load(downloaded(page, "Download for Piper", tmp_path) / "voice.onnx")
    audio = torch.from_numpy(np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)]))
    assert [is_misread(audio, voice.config.sample_rate, each, "en") for each in (text, TEXTS[0])] == [False, True]
    go_to(page, "Record")
