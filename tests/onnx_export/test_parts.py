"""The graph's own forms of our text handling and Fourier transforms, against the originals."""

import unicodedata

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import vowels
from tests.models.tiny import randomized
from tests.onnx_export.voices import MEL, assert_same_speech
from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.models.bands import Bands
from tts_core.models.bigvgan import BigVGANArchitecture
from tts_core.models.guided_fit import envelope_config
from tts_core.models.mel_fit import MelFit
from tts_core.onnx_export.graph import traced
from tts_core.onnx_export.phrases import MAX_CHUNK_TOKENS, Phrases
from tts_core.onnx_export.real_bands import RealBands, with_real_bands
from tts_core.onnx_export.symbols import Symbols
from tts_core.text.phrasing import phrasing_features
from tts_core.text.tokenizer import TextConfig

quickly = settings(max_examples=40, derandomize=True, deadline=None)
LETTERS = list(" ,.?!aeéếийё한하。")
LOWER = TextConfig(lowercase=True)


def read(text, tokens=LETTERS, config=LOWER):
    symbols = Symbols(tokens, config)
    ids = torch.tensor([[symbols.table[char] for char in text if char in symbols.table]], dtype=torch.long)
    return "".join(tokens[index] for index in symbols(ids, torch.tensor([ids.shape[1]])))


@quickly
@given(st.text([*LETTERS, *"ÉẾЙ\n\t"], max_size=12))
def test_each_runtimes_layout_gives_the_normalized_text(text):
    expected = " ".join(["", *text.lower().split(), ""])
    as_piper = f"^_{''.join(char + '_' for char in unicodedata.normalize('NFD', text))}$"
    assert read(as_piper) == read(f"^{text}$") == read(f"^{text}") == read(text) == expected


@pytest.mark.parametrize(
    ("sent", "tokens", "config", "expected"),
    [
        ("^a.$^e$", LETTERS, LOWER, " a. e "),  # sherpa-onnx may send several sentences at once
        ("^_a_^_$_e_$", list(" ae^$"), TextConfig("espeak"), " a^$e "),
        ("a; e!", list(" ae,."), TextConfig("espeak"), " a, e. "),
        ("e\u0302 e\u0302\u0301", LETTERS, LOWER, " e ế "),
        ("Iİ I\u0307", list(" iı"), TextConfig(lowercase=True, espeak_voice="tr"), " ıi i "),
        ("aAeE", list(" aAE"), TextConfig(), " aAEE "),
    ],
)
def test_what_the_model_lacks_becomes_the_nearest_that_it_has(sent, tokens, config, expected):
    assert read(sent, tokens, config) == expected


@quickly
@given(st.text(LETTERS, min_size=1, max_size=40))
def test_the_phrasing_features_are_those_of_training(text):
    features = Phrases(LETTERS).features(torch.tensor(list(map(LETTERS.index, text))))
    np.testing.assert_allclose(features, phrasing_features(text), atol=1e-6)


@pytest.mark.parametrize(
    ("part", "end"),
    [("aa e, ae. e, ", "ae. "), ("aa ee, a.a ", "ee, "), ("aa.e ", ".e "), ("한하하。", "。 "), ("a", "a ")],
)
def test_a_long_text_is_cut_at_its_strongest_pauses_and_nothing_is_lost(part, end):
    text, chunks = f" {(part * (800 // len(part))).strip()} ", []
    rest = torch.tensor(list(map(LETTERS.index, text)))
    while len(rest) > 1:
        chunk, rest = Phrases(LETTERS).cut(rest)
        chunks.append("".join(LETTERS[index] for index in chunk))
    assert "".join(chunks).replace(" ", "") == text.replace(" ", "")
    assert all(chunk.endswith(end) for chunk in chunks[:-1])
    assert all(40 < len(chunk) <= MAX_CHUNK_TOKENS + 1 for chunk in chunks)


@pytest.mark.parametrize("mel", [MELS["vocos"], MELS["tacotron"], *map(envelope_config, MELS.values())])
def test_real_bands_fit_as_complex_ones_do(mel):
    torch.manual_seed(0)
    bands, audio = Bands(mel), torch.randn(1, 6 * mel.hop_length + mel.n_fft)
    (gain, phase), wanted = torch.rand(2, 1, 7, mel.n_fft // 2 + 1), torch.rand(1, 7, mel.num_mels)
    phase[..., [0, -1]] = 0
    actual, expected = (
        each.fit(each.rotated(each.scaled(each.stft(audio), gain), 3 * phase), wanted, 5)
        for each in (RealBands(bands), bands)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=1e-5 * float(expected.abs().max()))


@pytest.mark.parametrize("build", [MelFit, BigVGANArchitecture(8, (16, 16), (32, 32), "2", (3,), ((1,),)).build])
@torch.no_grad()
def test_the_other_vocoders_are_traced_for_any_length(build, monkeypatch):
    """The runtimes' tests have the corpus's vocoder and Vocos."""
    monkeypatch.setattr("tts_core.models.mel_fit._ITERATIONS", 1)
    mel = log_mel(torch.from_numpy(vowels.speak("oia soa aio.", 150, False)), MEL).T[None]
    vocoder = randomized(build(MEL))
    graph = traced(with_real_bands(vocoder), {"mel": mel[..., :5]}, ["audio"], "")
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)], ir_version=8)
    [audio] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"mel": mel.numpy()})
    assert_same_speech(audio.flatten(), vocoder(mel).flatten())


def test_a_sound_that_the_voice_never_heard_is_spoken_as_its_nearest():
    symbols = Symbols([" ", "a", "i", "p"], TextConfig("espeak"), unheard={"ɪ", "b", "ʲ"})
    ids = torch.tensor([[symbols.table[each] for each in "bɪa"]])
    assert symbols(ids, torch.tensor([3])).tolist() == [0, 3, 2, 1, 0]
    assert "ʲ" not in symbols.table
