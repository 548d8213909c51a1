"""Predicted quality, pitch spread and speaker similarity, with the real models."""

import importlib
import json
import math
from importlib.metadata import PackageNotFoundError

import pytest
import torch
from lhotse import Recording, SupervisionSegment

from tests.evaluate.test_fidelity import RATE, SPEECH
from tests.tones import command
from tts_core.audio.io import read_audio, write_wav
from tts_core.data.manifests import write_cuts
from tts_core.evaluate import acoustics, quality, speaker
from tts_core.evaluate.acoustics import pitch_spread, similarity


def buzz(semitones, base_hz=120):
    """One second of a harmonic tone whose pitch swings by this much to each side."""
    hz = base_hz * 2 ** (semitones / 12 * torch.sin(2 * math.pi * torch.arange(RATE) / RATE))
    phase = 2 * math.pi * hz.cumsum(0) / RATE
    return 0.1 * sum(torch.sin(k * phase) / k for k in range(1, 9))


@pytest.fixture
def score(tmp_path, tiny_model):
    asr = tiny_model(always_a=True)

    def score(files, *flags):
        for name, audio in files.items():
            write_wav(tmp_path / ("" if name == "output" else name) / "x.wav", audio, RATE)
        rows = [
            {"id": "x", "text": "a", "status": "ok", "companions": list(files)},
            {"id": "y", "text": "a", "status": "failed"},
        ]
        (tmp_path / "results.jsonl").write_text("\n".join(map(json.dumps, rows)))
        command("score", tmp_path, "--asr", asr, "--device", "cpu", *flags)
        return json.loads((tmp_path / "score.json").read_text())

    return score


@pytest.mark.parametrize("base_hz", [100, 240])
def test_pitch_spread_is_in_semitones_whatever_the_voice(base_hz):
    assert pitch_spread(buzz(4, base_hz), RATE) == pytest.approx(4 / math.sqrt(2), abs=0.1)
    assert pitch_spread(buzz(0, base_hz), RATE) < 0.1
    assert pitch_spread(torch.zeros(RATE), RATE) is None


def test_the_quality_is_the_packages_own_and_a_failure_gets_the_worst(score, with_distillmos, capsys, tmp_path):
    result = score({"output": SPEECH})
    printed = capsys.readouterr().out
    assert "no listener" in printed and "weights loaded" not in printed
    with torch.no_grad():
        model = importlib.import_module("distillmos").ConvTransformerSQAModel().eval()
        expected = float(model(read_audio(tmp_path / "x.wav", 16000)[None]))
    assert [row["quality"] for row in result["utterances"]] == pytest.approx([expected, 1], abs=1e-4)
    assert result["quality"] == pytest.approx((expected + 1) / 2, abs=1e-4)
    assert result["intervals"]["quality"] == pytest.approx([1, expected], abs=1e-4)


def test_a_training_sample_gets_its_quality_and_draws_no_random_numbers(with_distillmos):
    state = torch.get_rng_state()
    with torch.autocast("cpu"):
        assert 1 < quality.sample_quality(SPEECH, RATE)["quality"] < 5
    assert quality.sample_quality(SPEECH * torch.nan, RATE) == {"quality": 1}
    assert torch.get_rng_state().equal(state)


def test_the_default_speaker_model_ignores_level_and_pauses():
    model = speaker.Resemblyzer("cpu")
    others = (torch.cat([0.1 * SPEECH, torch.zeros(2 * RATE)]), buzz(2), torch.zeros(1))
    same, tone, silence = (similarity(model(SPEECH, RATE).tolist(), model(each, RATE).tolist()) for each in others)
    assert same > 0.9 and tone < 0.75 and silence < 0.75


def test_references_get_every_measure_and_are_measured_once(score, monkeypatch):
    files = {"output": buzz(1), "floor": buzz(3), "recording": buzz(4), "prompt": buzz(4)}
    first = score(files)
    rows = [first, first["floor"], first["recording"]]
    assert [row["pitch_spread"] * math.sqrt(2) for row in rows] == pytest.approx([1, 3, 4], abs=0.15)
    assert rows[0]["speaker_similarity"] < rows[1]["speaker_similarity"] < rows[2]["speaker_similarity"]
    assert [row["recording_similarity"] for row in rows] == [*(row["speaker_similarity"] for row in rows[:2]), None]
    assert first["recording"]["cer"] == 0

    measured = []
    monkeypatch.setattr(acoustics, "pitch_spread", lambda *args: measured.append(1) or pitch_spread(*args))
    assert score(files) == first and len(measured) == 1
    assert score(files | {"floor": buzz(2)})["floor"] != first["floor"] and len(measured) == 3


def test_without_the_packages_the_rest_is_scored_and_nothing_stale_is_cached(score, monkeypatch, capsys):
    def not_installed(name):
        raise PackageNotFoundError(name)

    files = {"output": buzz(1), "floor": buzz(5), "prompt": buzz(1)}
    with monkeypatch.context() as patch:
        patch.setattr(speaker, "distribution", not_installed)
        result = score(files)
    assert (result["wer"], result["quality"], result["speaker_similarity"]) == (0.5, None, None)
    assert capsys.readouterr().err.count("pip install distillmos resemblyzer") == 1
    assert score(files, "--quality", False)["floor"]["speaker_similarity"] > 0
    assert "pip install" not in capsys.readouterr().err


def test_speech_without_a_recording_is_compared_with_the_nearest_speakers(score, tmp_path):
    clips = {"ann-1": SPEECH, "ann-2": SPEECH[RATE // 2 :], "hum-1": buzz(3), "hum-2": buzz(5)}
    cuts = []
    for name, audio in clips.items():
        write_wav(tmp_path / f"{name}.wav", audio, RATE)
        cuts.append(cut := Recording.from_file(tmp_path / f"{name}.wav").to_cut())
        cut.supervisions = [SupervisionSegment(name, name, 0, cut.duration, speaker=name[:3])]

    def against(cuts):
        write_cuts(tmp_path / "cuts.jsonl.gz", cuts)
        return score({"output": buzz(4)}, "--recordings", tmp_path / "cuts.jsonl.gz")

    near, far = against(cuts), against(cuts[:2])
    assert (near["speaker"]["name"], far["speaker"]["name"]) == ("hum", "ann")
    assert near["speaker"]["pitch_spread"] == pytest.approx(near["pitch_spread"], abs=0.15)
    model = speaker.Resemblyzer("cpu")
    heard, low, high = (torch.nn.functional.normalize(model(buzz(each), RATE), dim=0) for each in (4, 3, 5))
    assert near["voice_similarity"] == pytest.approx(similarity(heard.tolist(), (low + high).tolist()), abs=0.005)
    assert near["speaker"]["voice_similarity"] == pytest.approx(float(low @ high), abs=0.005)
    assert far["voice_similarity"] < near["voice_similarity"] - 0.1
