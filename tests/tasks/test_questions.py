"""Yes-or-no questions rise, in PyTorch and in Piper, and other questions are left as the model says them."""

import pytest
import torch
from piper import SynthesisConfig

import tts_core
from tests import tones
from tests.onnx_export.voices import assert_same_speech
from tts_core.audio.pitch import track_pitch
from tts_core.data.digits import load_piper_voice
from tts_core.synthesizers.f5.questions import Questions
from tts_core.text.silence import with_silence


@pytest.fixture(scope="module")
def voice():
    return tts_core.load(device="cpu")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", "Is it late?", [True]),
        ("en", "Do you know where it is?", [True]),
        ("en", "Whatever you say?", [True]),
        ("en", "Where is it?", [False]),
        ("en", "What's that?", [False]),
        ("en", 'Well, "and who are you, sir?"', [False]),
        ("en", "It is late. Why? Are you sure? Yes!", [False, False, True, False]),
        ("en-GB", "Where are they?", [False]),
        ("de", "Warum nicht? Kommst du mit?", [False, True]),
        ("es", "¿Por qué no? ¿Vienes?", [False, True]),
        ("fr", "Qu'est-ce que c'est? Est-ce que tu viens?", [False, True]),
        ("ru", "Где он? Ты дома?", [False, True]),
        ("sv", "Kommer du?", [True]),
        ("vi", "Anh đi không?", [False]),
    ],
)
def test_which_sentences_rise(voice, language, text, expected):
    tokenizer = voice._pipeline.model.spec.tokenizer.in_language(language)
    tokens = with_silence(tokenizer.split(tokenizer.normalize(text))).tokens
    ends = Questions(tokenizer.vocabulary.tokens, tokenizer)(torch.tensor(tokenizer.vocabulary.ids(tokens)))
    assert [int(ends[index - 1]) == index for index, token in enumerate(tokens) if token in ".?!"] == expected


def test_a_question_ends_higher_than_its_statement_and_piper_agrees(voice, tmp_path):
    def ending(text):
        result = voice.synthesize(text, variation=0)
        pitch = track_pitch(result.audio, result.sample_rate, 0.01)
        return pitch[pitch > 0][-12:].median()

    assert ending("You are coming home?") > 1.2 * ending("You are coming home.")
    tones.command("export-onnx", "--output", tmp_path / "a.onnx")
    piper = load_piper_voice(tmp_path / "a.onnx", tmp_path / "a.onnx.json")
    for text in ("Are you coming home?", "So when are you coming home?"):
        [chunk] = piper.synthesize(text, SynthesisConfig(normalize_audio=False, noise_scale=0))
        assert_same_speech(chunk.audio_float_array, voice.synthesize(text, noise_scale=0, variation=0).audio)
