"""tts-core score-benchmark, with the evaluation scripts of F5-TTS as the oracle."""

import importlib
import json
import string
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch
import torchaudio
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.checkpoint.parts import command, refusal
from tests.models.tiny import randomized
from tests.peers import f5_tts
from tts_core.base.hub import find_file
from tts_core.evaluate.paper_wer import PUNCTUATION, RULES, error_rate

LIST = "a|Hi.|prompt.wav|It's a well-known fact.\nb|Hi.|prompt.wav|Twenty one.\n"
# The settings of WavLM Large, at a tiny size.
WAVLM = {
    "extractor_mode": "layer_norm",
    "conv_feature_layers": "[(8, 10, 5)] + [(8, 3, 2)] * 4 + [(8, 2, 2)] * 2",
    "encoder_layers": 2,
    "encoder_embed_dim": 32,
    "encoder_ffn_embed_dim": 16,
    "encoder_attention_heads": 2,
    "layer_norm_first": True,
    "normalize": True,
    "relative_position_embedding": True,
    "max_distance": 800,
    "gru_rel_pos": True,
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "meta.lst").write_text(LIST)
    (tmp_path / "heard.txt").write_text("a its a wellknown fact\nb 21\n")
    rng = np.random.default_rng(0)
    for name, hertz, rate in (("a", 200, 24000), ("b", 900, 24000), ("prompt", 300, 16000)):
        tone = np.sin(2 * np.pi * hertz * np.arange(rate // 2) / rate)
        soundfile.write(tmp_path / f"{name}.wav", 0.3 * tone + 0.02 * rng.standard_normal(len(tone)), rate)
    return tmp_path


def arguments(folder, *flags):
    return "score-benchmark", folder, "--input", folder / "meta.lst", "--transcripts", folder / "heard.txt", *flags


def scored(folder, *flags):
    command(*arguments(folder, *flags))
    return json.loads((folder / "benchmark.json").read_text())


def upstream_rate(text, transcript, language):
    """Their script, with a recogniser that hears `transcript`."""
    recognizer = SimpleNamespace(
        transcribe=lambda *_, **__: ([SimpleNamespace(text=transcript)], None),
        generate=lambda **_: [{"text": transcript}],
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scripts := f5_tts("eval.utils_eval"), "load_asr_model", lambda *_, **__: recognizer)
        patch.setattr(torch.cuda, "set_device", lambda _: None)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")  # which it sets
        patch.setitem(sys.modules, "zhconv", SimpleNamespace(convert=lambda text, _: text))
        return scripts.run_asr_wer((0, language, [("a.wav", None, text)], ""))[0]["wer"]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text("aAb1你好 '-,。“…", max_size=12), st.text("aAb1你好 '-,。“…", max_size=12), st.sampled_from(["en", "zh"])
)
def test_errors_are_counted_as_f5_tts_counts_them(text, transcript, language):
    text = f"a{text}"
    assert error_rate(text, transcript, language, RULES["f5-tts"]) == upstream_rate(text, transcript, language)


def test_the_punctuation_is_theirs_and_traditional_characters_are_no_errors():
    f5_tts("eval.utils_eval")
    assert set(PUNCTUATION) == set(importlib.import_module("zhon.hanzi").punctuation + string.punctuation)
    assert error_rate("银行在哪里？", "銀行 在 哪裡", "zh", RULES["f5-tts"]) == 0


def test_the_figure_is_the_mean_of_the_utterances(folder):
    assert scored(folder)["wer"] == (0 + 1) / 2
    assert scored(folder, "--rules", "seed-tts")["wer"] == (1 / 4 + 1) / 2
    (folder / "heard.txt").write_bytes("\ufeffb.WAV|21\r\n\r\na.wav\tIts a wellknown fact.\r\n".encode())
    assert scored(folder)["wer"] == (0 + 1) / 2


def test_only_a_whole_list_gets_a_figure(folder, capsys):
    assert "is not a file" in refusal(capsys, *arguments(folder, "--speaker-model", folder / "lost.pth"))
    torch.save({"model": {"weight": torch.ones(1)}}, folder / "other.pth")
    assert "not UniSpeech's" in refusal(capsys, *arguments(folder, "--speaker-model", folder / "other.pth"))
    (folder / "heard.txt").write_text("a one\na two\n")
    assert "line 2: a has another transcript" in refusal(capsys, *arguments(folder))
    (folder / "heard.txt").write_text("a\n")
    assert "lacks 1 of the list's 2 utterances, first b:" in refusal(capsys, *arguments(folder))
    (folder / "a.wav").unlink()
    assert "first a.wav" in refusal(capsys, *arguments(folder))
    assert not (folder / "benchmark.json").exists()


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Support for mismatched")
def test_the_similarity_is_that_of_their_speaker_model(folder, monkeypatch):
    head, encoder = f5_tts("eval.ecapa_tdnn"), importlib.import_module("s3prl.upstream.wavlm.expert")
    torch.manual_seed(0)
    torch.save({"cfg": WAVLM, "model": encoder.WavLM(encoder.WavLMConfig(WAVLM)).state_dict()}, folder / "wavlm.pt")
    monkeypatch.setattr(torch.hub, "load", lambda *_, **__: encoder.UpstreamExpert(folder / "wavlm.pt"))
    theirs = head.ECAPA_TDNN_SMALL(feat_dim=32)
    randomized(theirs.feature_extract)
    theirs.feature_weight.data.normal_()
    with torch.no_grad():
        for norm in (each for each in theirs.modules() if isinstance(each, torch.nn.BatchNorm1d)):
            norm.momentum = None  # so that one batch sets it, and the embeddings are not all alike
        theirs.train().feature_extract.eval()
        theirs(torch.randn(8, 4000).cumsum(dim=1))
    torch.save({"model": {**theirs.eval().state_dict(), "loss_calculator.weight": torch.ones(1)}}, folder / "sim.pth")

    @torch.no_grad()
    def embed(name):
        audio, rate = soundfile.read(folder / f"{name}.wav", dtype="float32")
        return theirs(torchaudio.transforms.Resample(rate, 16000)(torch.from_numpy(audio)[None]))

    expected = [float(torch.cosine_similarity(embed(name), embed("prompt"))) for name in "ab"]
    result = scored(folder, "--speaker-model", folder / "sim.pth")
    assert abs(expected[0] - expected[1]) > 0.01
    assert [row["sim"] for row in result["utterances"]] == pytest.approx(expected, abs=1e-4)
    assert result["sim"] == pytest.approx(np.mean(expected), abs=1e-4)


def test_whisper_hears_the_speech(tmp_path, capsys):
    piper, text = pytest.importorskip("piper"), "The weather is very nice today."
    name = Path("rhasspy/piper-voices/en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    voice = piper.PiperVoice.load(find_file(name), find_file(f"{name}.json"))
    [chunk] = voice.synthesize(text, piper.SynthesisConfig(noise_scale=0, noise_w_scale=0))
    soundfile.write(tmp_path / "a.wav", chunk.audio_float_array, chunk.sample_rate)
    (tmp_path / "meta.lst").write_text("a|Hi.|prompt.wav|The weather is very bad today.\n")
    flags = ("--input", tmp_path / "meta.lst", "--asr", "openai/whisper-tiny")
    for rules in RULES:
        command("score-benchmark", tmp_path, *flags, "--rules", rules)
        printed = capsys.readouterr().out
        assert printed.startswith("WER 16.67%:") and "cannot be set beside the papers'" in printed
