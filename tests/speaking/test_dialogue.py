"""Speakers by name, takes and dialogue, on each route."""

import io
import json
from dataclasses import replace

import pysubs2
import pytest
import soundfile
import torch

import tts_core
from tests import vowels
from tests.checkpoint.parts import refusal
from tests.server.serving import assert_says
from tests.tiny_voice import RELEASED, bundle, with_named_prompts
from tests.tones import command
from tts_core.audio.loudness import loudness_of
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.infer.request import Result
from tts_core.speaking.pipeline import Pipeline
from tts_core.speaking.voice import Voice
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import TEXT, Abilities, Model
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import TextConfig

LINE = "a bad cab."
DIALOGUE = '<speak>Who is it? <voice name="bob">It is me, Bob.</voice> <voice name="ann">Come in.</voice></speak>'
PROMPTS = {"anna": ("oia soa.", vowels.LOW_HZ), "anna/excited": ("sai oi.", vowels.HIGH_HZ)}


@pytest.fixture(scope="module")
def duo():
    return tts_core.load(bundle("duo"), device="cpu")


def speak_lines(folder, lines, *flags, model=None):
    rows = (json.dumps({"id": number, "text": LINE} | line) for number, line in enumerate(lines))
    (folder / "lines.jsonl").write_text("\n".join(rows))
    command("synthesize", "--model", model or bundle("duo"), "--input", folder / "lines.jsonl", *flags)


def results(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def pcm(path):
    return soundfile.read(path, dtype="int16")[0].tobytes()


class TwoTongues(Model):
    """Its speakers differ in language and in level."""

    abilities = Abilities(TEXT | {"speaker"}, Reader(TextConfig(spell_out="en")), ("ann", "jean"))

    def __init__(self):
        self.asked = []

    def speaker(self, config, request):
        return config.speaker or "ann"

    def reader(self, config, request):
        return super().reader(replace(config, language="fr" if config.speaker == "jean" else None), request)

    def speak(self, config, requests, generators):
        self.asked += [(config.speaker, each.text) for each in requests]
        audio = torch.from_numpy(vowels.speak("oia soa aio.", 150, False)) * (4 if config.speaker == "jean" else 0.5)
        return [Result(audio, vowels.RATE) for _ in requests]


def test_each_voice_of_a_text_reads_in_its_own_language_and_at_the_same_level():
    model, text = TwoTongues(), '<speak>Room 2. <voice name="jean">Salle 2.</voice></speak>'
    voice = Voice(Pipeline(model, SpeakConfig()))
    voice.synthesize(text)
    first, second = voice.stream(text)
    assert model.asked == [(None, "Room two."), ("jean", "Salle deux.")] * 2
    assert (first.speaker, second.speaker) == ("ann", "jean")
    assert float(first.audio.max()) == pytest.approx(float(second.audio.max()), rel=0.01)
    assert loudness_of(voice.synthesize(text, loudness=-18).audio, vowels.RATE) == pytest.approx(-18, abs=0.7)


def test_an_unknown_name_is_refused_with_the_known_ones_before_any_speech(duo, caplog):
    assert duo.speakers == ["ann", "bob"]
    with pytest.raises(UserError, match="no speaker 'eve': choose from ann, bob"):
        next(duo.stream('<speak>Hello there. <voice name="eve">Hi.</voice></speak>'))
    nameless = tts_core.load(RELEASED / "f5_aligned", vocoder=RELEASED / "vocos")
    nameless.synthesize('<speak><voice name="eve">bad.</voice></speak>', num_steps=1)
    assert nameless.speakers == [] and "<voice> has no effect" in caplog.text


def test_seed_0_is_the_safe_reading_and_any_other_a_take_on_every_route(duo, tmp_path):
    def whole(**keywords):
        return duo.synthesize(LINE, **keywords).words

    def streamed(**keywords):
        return next(duo.stream(LINE, **keywords)).words

    def from_a_file(**keywords):
        flags = [each for name, value in keywords.items() for each in (f"--{name}", value)]
        speak_lines(tmp_path, [{}], "--output-dir", tmp_path / "out", *flags)
        return [tuple(word.values()) for word in results(tmp_path / "out")[0]["words"]]

    safe = whole(variation=0)
    for read in (whole, streamed, from_a_file):
        assert read() == read(seed=5, variation=0) == safe
        assert read(seed=5) == read(seed=5, variation=1) != safe
        assert read(variation=1) != safe


def test_a_line_has_its_own_settings_and_the_results_name_its_speaker(duo, tmp_path):
    own = {"speaker": "bob", "speed": 1.5, "pitch": -3, "seed": 4}
    with pytest.raises(SystemExit):
        speak_lines(
            tmp_path, [own, {"seed": 0}, {"speaker": "eve"}], "--output-dir", tmp_path, "--speed", 2, "--seed", 9
        )
    assert_says(pcm(tmp_path / "0.wav"), duo.synthesize(LINE, **own).audio)
    assert_says(pcm(tmp_path / "1.wav"), duo.synthesize(LINE, speed=2).audio)
    rows = results(tmp_path)
    assert [row["speaker"] for row in rows] == ["bob", "ann", "eve"] and "choose from ann, bob" in rows[2]["error"]


def test_a_file_of_requests_is_written_in_any_format_once_and_over_no_other_file(tmp_path, capsys):
    out = tmp_path / "out"
    flags = ("--output-dir", out, "--sample-rate", 22050, "--format")
    for _ in range(2):
        speak_lines(tmp_path, [{}], *flags, "ogg")
    info = soundfile.info(out / "0.ogg")
    assert (info.subtype, info.samplerate) == ("VORBIS", 22050) and "1 were done before" in capsys.readouterr().out
    assert info.duration == pytest.approx(results(out)[0]["duration"], abs=0.002)
    speak_lines(tmp_path, [{}], *flags, "flac")
    assert [path.name for path in out.glob("0.*")] == ["0.flac"]
    (out / "0.mp3").write_text("precious")
    with pytest.raises(SystemExit):
        speak_lines(tmp_path, [{}], *flags, "mp3")
    assert (out / "0.mp3").read_text() == "precious" and (out / "0.flac").exists()


def test_a_text_with_voices_is_one_track_whose_subtitles_name_them(duo, tmp_path):
    for name in ("a.srt", "a.vtt"):
        files = ("--output", tmp_path / "a.wav", "--subtitles", tmp_path / name)
        command("synthesize", "--model", bundle("duo"), "--text", DIALOGUE, *files)
    cues = pysubs2.load(tmp_path / "a.srt")
    assert [cue.text for cue in cues] == ["ann: Who is it?", "bob: It is me, Bob.", "ann: Come in."]
    assert cues[1].start - cues[0].end >= 400 and "\n<v bob>It is me, Bob.\n" in (tmp_path / "a.vtt").read_text()
    words = json.loads((tmp_path / "a.words.json").read_text())
    assert [word["speaker"] for word in words] == ["ann"] * 3 + ["bob"] * 4 + ["ann"] * 2
    heard = list(duo.stream(DIALOGUE))[1].arrays["pitch"]
    assert torch.equal(heard, duo.synthesize("It is me, Bob.", speaker="bob").arrays["pitch"])


def test_a_file_of_requests_can_be_one_track_too(tmp_path, capsys):
    files = ("--output", tmp_path / "a.flac", "--subtitles", tmp_path / "a.srt")
    speak_lines(tmp_path, [{"speaker": "bob"}, {"text": "No. Never."}], *files)
    cues = pysubs2.load(tmp_path / "a.srt")
    assert [cue.text for cue in cues] == [f"bob: {LINE}", "ann: No.", "ann: Never."]
    assert cues[1].start - cues[0].end >= 400 and cues[-1].end <= 1000 * soundfile.info(tmp_path / "a.flac").duration
    with pytest.raises(SystemExit):
        speak_lines(tmp_path, [{}, {"speaker": "eve"}], *files)
    assert "request 1: this model has no speaker 'eve'" in capsys.readouterr().err


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def tell(self):
        raise OSError


@pytest.mark.parametrize("format", ["wav", "pcm", "ogg"])
def test_standard_output_gets_the_audio_and_nothing_else(duo, format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(pipe := Pipe(), write_through=True))
    command("synthesize", "--model", bundle("duo"), "--text", DIALOGUE, "--output", "-", "--format", format)
    audio = duo.synthesize(DIALOGUE).audio
    if format == "ogg":
        assert len(soundfile.read(io.BytesIO(pipe.getvalue()))[0]) == len(audio)
    else:
        assert_says(pipe.getvalue() if format == "pcm" else pcm(io.BytesIO(pipe.getvalue())), audio)
    assert not list(tmp_path.iterdir())


def test_audio_is_not_written_to_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    assert "to the terminal" in refusal(capsys, "synthesize", "--text", "a", "--output", "-")


def test_a_name_stands_for_a_stored_prompt_unless_the_request_has_its_own(tmp_path, caplog):
    write_bundle(model := tmp_path / "model", with_named_prompts(PROMPTS))
    voice = tts_core.load(model, device="cpu")
    assert voice.speakers == list(PROMPTS) and voice.synthesize(LINE).speaker == "anna"
    soundfile.write(tmp_path / "a.wav", vowels.speak(*PROMPTS["anna/excited"], False), vowels.RATE)
    prompt = {"prompt_audio": tmp_path / "a.wav", "prompt_text": PROMPTS["anna/excited"][0]}
    named, given = voice.synthesize(LINE, speaker="anna/excited"), voice.synthesize(LINE, speaker="anna", **prompt)
    torch.testing.assert_close(named.arrays["pitch"], given.arrays["pitch"], rtol=0.01, atol=0)
    assert (named.speaker, given.speaker) == ("anna/excited", None) and "--speaker has no effect" in caplog.text
    flags = ("--output-dir", tmp_path, "--prompt-audio", prompt["prompt_audio"], "--prompt-text", prompt["prompt_text"])
    speak_lines(tmp_path, [{"speaker": "anna"}, {}], *flags, model=model)
    assert [row.get("speaker") for row in results(tmp_path)] == ["anna", None]
    assert not [name for name in read_bundle(model).blueprint.without_prompt().files if name.endswith(".wav")]
