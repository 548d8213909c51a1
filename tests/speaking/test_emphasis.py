"""SSML's <emphasis> and <prosody range>."""

import pytest
import torch

import tts_core
from tests.tiny_voice import RELEASED, bundle
from tts_core.models.f5.intonation import semitones
from tts_core.text.emphasis import emphasis_of_words
from tts_core.text.reader import Reader
from tts_core.text.script import Script, packed
from tts_core.text.tokenizer import TextConfig

FRAMES_PER_S = 24000 / 256


def marked(text):
    return f"<speak>{text}</speak>".replace("[", "<emphasis>").replace("]", "</emphasis>")


@pytest.mark.parametrize(
    ("text", "stressed"),
    [
        ("It is [not] mine, it is not.", "not"),
        ("I paid $25 for [142] of them, [Dr. Who].", "one hundred and forty-two doctor who."),
        ("That is un[believ]able news.", "unbelievable"),
        ('Call <sub alias="a b c">it</sub> [<sub alias="ack me">ACME</sub>] now.', "ack me"),
        ("One. [Two. Three] four. Five.", "two. three"),
        ('[So <emphasis level="none">very</emphasis> good].', "so good."),
    ],
)
def test_emphasis_follows_its_words_through_the_normaliser(text, stressed):
    reader = Reader(TextConfig(spell_out="en", lowercase=True))
    parts = packed(Script(reader).feed(marked(text), is_last=True))
    pairs = [each for part in parts for each in zip(part.spoken.split(), emphasis_of_words(part, reader), strict=True)]
    assert " ".join(word for word, level in pairs if level).replace("-", " ") == stressed.replace("-", " ")


@pytest.fixture(scope="module")
def voice():
    return tts_core.load(bundle(), device="cpu")


def test_a_stressed_word_is_longer_and_higher_in_a_sentence_that_stays_whole(voice):
    def measures(text):
        [piece] = voice.stream(text, language="en")
        pitches = [
            piece.arrays["pitch"][round(start * FRAMES_PER_S) : round(end * FRAMES_PER_S)]
            for _, start, end in piece.words
        ]
        return torch.tensor([[len(each), semitones(each[each > 0]).median()] for each in pitches]).T

    text = "Those 21 [wonderful] people arrived."
    (frames, pitch), (plain_frames, plain_pitch) = (
        measures(marked(text)),
        measures(text.replace("[", "").replace("]", "")),
    )
    is_stressed = torch.arange(len(frames)) == len(frames) - 3
    torch.testing.assert_close(frames / plain_frames, 1 + 0.3 * is_stressed, rtol=0, atol=0.06)
    torch.testing.assert_close(pitch - plain_pitch, 3.0 * is_stressed, rtol=0, atol=0.8)


@pytest.mark.parametrize(("value", "factor"), [("0%", 0), ("low", 0.6), ("+50%", 1.5)])
def test_the_range_scales_the_pitchs_movement(voice, value, factor):
    text = "Those people arrived."
    texts = text, f'<speak><prosody range="{value}">{text}</prosody></speak>'
    pitches = [voice.synthesize(each).arrays["pitch"] for each in texts]
    plain, changed = (semitones(each[each > 0]) for each in pitches)
    assert plain.std() > 0.1 and float(changed.std() / plain.std()) == pytest.approx(factor, abs=0.01)
    assert float(changed.mean()) == pytest.approx(float(plain.mean()), abs=0.01)


def test_a_model_that_cannot_follow_them_says_so(caplog):
    voice = tts_core.load(RELEASED / "tacotron", vocoder=RELEASED / "vocos")
    voice.synthesize(marked('<prosody range="high">[bad].</prosody>'), stop_threshold=1e-6)
    assert "<emphasis> has no effect" in caplog.text and "<prosody range> has no effect" in caplog.text
