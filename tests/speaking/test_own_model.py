"""The model of docs/adding-a-model.md, as it is printed there, gets SSML, streaming and serving."""

import importlib
import json
import re
import string
import sys
from pathlib import Path

import pytest
import torch

import tts_core
from tests.server.serving import assert_says, serving
from tests.server.test_openai_api import speak
from tests.speaking.test_scripts import silences_s
from tts_core.audio.config import MELS
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.checkpoint.spec import text_blueprint
from tts_core.recipe import parse_flags, run_inference
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

GUIDE = Path(__file__).parents[2] / "docs/adding-a-model.md"
CLASS = "synthesizer:HumSynthesizer"
SSML = '<speak>Vol. 2. <sub alias="hi">ж</sub>. <break time="1s"/> Bye.</speak>'


@pytest.fixture
def hum(tmp_path, monkeypatch):
    files = dict(re.findall(r"(?s)```python\n# (\S+)\.py\n(.*?)```", GUIDE.read_text("utf-8")))
    for name, code in files.items():
        (tmp_path / f"{name}.py").write_text(code)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("tts_core.models.mel_fit._ITERATIONS", 1)
    text = Tokenizer(TextConfig(spell_out="en", lowercase=True), Vocabulary.build(string.ascii_lowercase + "."))
    weight = torch.randn(len(text.vocabulary), 100, generator=torch.Generator().manual_seed(0)) / 2 - 3
    write_bundle(
        tmp_path / "export", Bundle(text_blueprint("hum", MELS["vocos"], MELS["vocos"], text), {"weight": weight})
    )
    yield tts_core.load("export", synthesizer=CLASS, device="cpu")
    for name in files:
        sys.modules.pop(name, None)


def test_it_streams_ssml_and_is_served(hum, tmp_path):
    pieces = list(hum.stream(iter(SSML)))
    audio = torch.cat([piece.audio for piece in pieces])
    assert [piece.text for piece in pieces] == ["Vol. 2.", "ж.", "Bye."]
    assert len(pieces[0].audio) == len("volume two.") * 8 * 256
    assert silences_s(audio, below=0) == pytest.approx([1], abs=0.03)
    with serving("--model", tmp_path / "export", "--synthesizer", CLASS, models=()) as server:
        assert_says(speak(server, SSML).content, audio)


def test_its_recipes_script_follows_ssml_and_writes_subtitles(hum, tmp_path):
    flags = importlib.import_module("infer_dist").HumFlags
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "a", "text": SSML}))
    for args in (
        ["--text", SSML, "--output", "a.wav", "--subtitles", "a.srt"],
        ["--input", "in.jsonl", "--output-dir", "out"],
    ):
        run_inference(parse_flags(flags, args=["--model", "export", "--device", "cpu", *args]))
    assert (tmp_path / "a.srt").read_text("utf-8").splitlines()[2::4] == ["Vol. 2.", "ж.", "Bye."]
    row = json.loads((tmp_path / "out/results.jsonl").read_text())
    assert row["duration"] == pytest.approx(hum.synthesize(SSML).duration_s, abs=0.2)


def test_what_it_cannot_do_is_refused(hum):
    with pytest.raises(tts_core.UserError, match="its own pace"):
        hum.synthesize("hi", speed=2)
    for name, message in ((None, "--synthesizer"), ("synthesizer:Other", "cannot import")):
        with pytest.raises(tts_core.UserError, match=message):
            tts_core.load("export", synthesizer=name)
