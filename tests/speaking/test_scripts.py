"""Pauses, prosody, lexicons and languages, from a request to its audio."""

import io
import json
from itertools import groupby
from pathlib import Path

import pytest
import torch

import tts_core
from tests import tones
from tts_core.base.errors import UserError
from tts_core.infer.request import Result, Word
from tts_core.speaking.pipeline import Pipeline
from tts_core.speaking.voice import Voice
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.model import TEXT, Abilities, Model
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import TextConfig, Tokenizer

RELEASED = Path(__file__).parents[1] / "released/format_1"
BUNDLES = RELEASED / "bundles"
RATE = 24000


class Tones(Model):
    """A model that has a noisy silence of its own at both ends."""

    abilities = Abilities(TEXT | {"speed", "pitch"}, Reader(TextConfig()))

    def __init__(self):
        self.asked = []

    def speak(self, config, requests, generators):
        self.asked += [(each.text, config.speed, config.pitch) for each in requests]
        audios = [torch.from_numpy(tones.speak(f"  {each.text}  ")) for each in requests]
        return [Result(audio, RATE, words=[Word("first", 3 * tones.SPACE_S, 4 * tones.SPACE_S)]) for audio in audios]


def silences_s(audio, rate=RATE, below=0.01):
    quiet = (audio.abs() <= below * audio.abs().max()).tolist()
    return [length for is_quiet, run in groupby(quiet) if is_quiet and (length := len(list(run)) / rate) > 0.05]


def load(name):
    voice = tts_core.load(BUNDLES / name, vocoder=BUNDLES / "vocos", device="cpu")
    settings = {
        "f5_padded": {"prompt_audio": RELEASED / "clips/u0.wav", "prompt_text": "Bad!", "num_steps": 1},
        "llm_f5": {"num_steps": 1, "max_new_tokens": 8, "top_k": 1, "default_prompt": False},
        "tacotron": {"stop_threshold": 1e-6},
    }.get(name, {"num_steps": 1})
    return lambda text, **more: voice.synthesize(text, **settings, **more)


def test_a_break_lasts_what_it_says_whole_or_streamed():
    text = '<speak><break time="0.5s"/>abc. <break time="2s"/> def<break time="150ms"/>ghi<break time="1s"/></speak>'
    voice = Voice(Pipeline(Tones(), SpeakConfig()), batch_size=2)
    whole, streamed = voice.synthesize(text), torch.cat([piece.audio for piece in voice.stream(text)])
    for audio in (whole.audio, streamed):
        assert silences_s(audio, below=0.03) == pytest.approx([0.5, 2, 0.15, 1], abs=0.025)
        assert tones.transcribe(audio) == "abcdefghi"
    assert [word.start_s for word in whole.words[:2]] == pytest.approx([0.5, 2.5 + 3 * tones.LETTER_S], abs=0.02)


def test_prosody_changes_its_own_words_from_the_requests_settings():
    model, text = Tones(), '<speak>a<break/><prosody rate="50%" pitch="+2st" volume="-20dB">b</prosody></speak>'
    result = Voice(Pipeline(model, SpeakConfig())).synthesize(text, speed=2, pitch=1)
    assert model.asked == [("a", 2, 1), ("b", 1, 3)]
    first, second = result.audio.chunk(2)
    assert float(second.max() / first.max()) == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize("name", ["f5_aligned", "f5_padded", "tacotron", "llm_f5"])
def test_every_model_follows_breaks_and_lexicons_and_says_what_it_cannot(name, tmp_path, caplog):
    speak = load(name)
    result = speak('<speak>bad. <break time="2s"/> <prosody pitch="high" rate="fast">cab.</prosody></speak>')
    assert max(silences_s(result.audio, result.sample_rate, below=0)) == pytest.approx(2, abs=0.05)
    assert "<prosody pitch>" in caplog.text and ("<prosody rate>" in caplog.text) == (name == "tacotron")
    (tmp_path / "words.tsv").write_text("ж\tbad cab\n")
    assert torch.equal(speak("ж.", lexicon=tmp_path / "words.tsv").audio, speak("bad cab.").audio)


def test_a_released_bundle_speaks_pasted_text_and_paragraphs():
    speak = load("f5_aligned")
    assert torch.equal(speak("“Bád” cab!").audio, speak("bad cab.").audio)
    result = speak("Bad cab\n\ndab.", duration=3)
    assert result.duration_s == pytest.approx(3, abs=0.03)
    assert result.words[2].start_s - result.words[1].end_s > 0.74
    with pytest.raises(UserError, match=r"pauses last 0\.75 s"):
        speak("Bad cab\n\ndab.", duration=0.5)


def test_a_bundle_stores_a_lexicon_and_a_language_which_fine_tuning_inherits_or_changes(tmp_path, monkeypatch, capsys):
    (tmp_path / "words.tsv").write_text("ж\tdab\n")
    flags = ["--lexicon", tmp_path / "words.tsv", "--language", "fr"]
    tones.command("import-model", BUNDLES / "f5_aligned", "--output-dir", tmp_path / "new", *flags)
    tones.command("import-model", tmp_path / "new", "--output-dir", tmp_path / "again")
    config = json.loads((tmp_path / "again/config.json").read_text())
    assert config["text"]["spell_out"] == "fr"
    assert [
        word.text for word in tts_core.load(tmp_path / "again").synthesize("ж", num_steps=1, default_prompt=False).words
    ] == ["dab"]
    capsys.readouterr()
    monkeypatch.setattr("sys.stdin", io.StringIO("À ж!\n"))
    tones.command("normalize", "--model", tmp_path / "again", "--show-tokens", "True")
    assert capsys.readouterr().out == "a ▁ d a b .\n"

    cuts = RELEASED / "data/fbank/cuts_train.jsonl.gz"
    for chosen, expected in [([], "fr"), (["--language", "de"], "de"), (["--spell-out", "none"], "none")]:
        tones.command(
            "vocabulary", cuts, "--output-dir", tmp_path / "lang", "--pretrained-model-path", tmp_path / "new", *chosen
        )
        ours = Tokenizer.load(tmp_path / "lang/tokens.txt")
        assert ours.config.spell_out == expected and ours.extends(
            Tokenizer.load(tmp_path / "new/tokens.txt", ours.config)
        )


def test_export_stores_a_lexicon_in_a_model_of_text_only(tmp_path, capsys):
    (tmp_path / "words.tsv").write_text("ж\tdab\n")
    flags = ["--lexicon", tmp_path / "words.tsv", "--output-dir", tmp_path / "new"]
    tones.command("export", "--checkpoint", RELEASED / "checkpoints/tacotron/checkpoint-12.pt", *flags)
    voice = tts_core.load(tmp_path / "new", vocoder=BUNDLES / "vocos")
    assert torch.equal(*(voice.synthesize(text, stop_threshold=1e-6).audio for text in ("ж", "dab")))
    with pytest.raises(SystemExit):
        tones.command("export", "--checkpoint", RELEASED / "checkpoints/vocoder/checkpoint-12.pt", *flags)
    assert "speaks no text" in capsys.readouterr().err
