import json
import math

import pesq
import pystoi
import pytest
import torch

from tests import tones
from tts_core.audio.io import write_wav
from tts_core.evaluate.fidelity import fidelity

RATE = 16000
SPEECH = torch.from_numpy(tones.speak("abcd efgh ijkl abcd", RATE))
NOISE = torch.randn(len(SPEECH), generator=torch.Generator().manual_seed(0))


def test_the_scores_are_the_libraries_own():
    copy = SPEECH + 0.003 * NOISE
    scores = fidelity(SPEECH, copy, RATE)
    assert scores.pesq == pytest.approx(pesq.pesq(RATE, SPEECH.numpy(), copy.numpy(), "wb"))
    assert scores.stoi == pytest.approx(pystoi.stoi(SPEECH.numpy(), copy.numpy(), RATE))
    assert fidelity(NOISE, NOISE / 2, 24000).mel_distance == pytest.approx(math.log(2))


def test_a_copy_that_is_silent_or_cut_short_gains_nothing():
    same, half, silent = (fidelity(SPEECH, SPEECH[:length], RATE) for length in (None, len(SPEECH) // 2, 0))
    assert same == pytest.approx((4.64, 1, 0), abs=0.01)
    assert silent.pesq == 1 < half.pesq < 3 and silent.stoi < 0.1 < half.stoi < 0.9
    assert silent.mel_distance > half.mel_distance > 1


@pytest.mark.parametrize("original", [SPEECH[:1], SPEECH[:3000], 0 * SPEECH])
def test_an_original_with_too_little_speech_has_a_mel_distance_only(original):
    assert fidelity(original, original, RATE) == (None, None, 0)


def test_more_bursts_of_speech_than_pesq_has_room_for():
    bursts = torch.cat([SPEECH[1000:5000], torch.zeros(4500)]).repeat(60)
    assert fidelity(bursts, bursts, RATE).pesq > 4.5


def write_resyntheses(folder, texts):
    rows = [
        {"id": name, "text": texts[name], "status": "ok", "companions": ["original", "griffin-lim"]} for name in texts
    ]
    (folder / "results.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name in texts:
        for row, noise in (("", 0.002), ("original", 0), ("griffin-lim", 0.02)):
            write_wav(folder / row / f"{name}.wav", SPEECH + noise * NOISE, RATE)


def score(folder, *flags):
    tones.command("score", folder, *flags)
    return json.loads((folder / "score.json").read_text())


def test_the_original_and_griffin_lim_are_reference_rows(tmp_path, tiny_model, capsys):
    write_resyntheses(tmp_path, {"said": "a b", "untold": ""})
    result = score(tmp_path, "--asr", tiny_model(always_a=True))
    rows = [result["original"], result, result["griffin-lim"]]
    assert [(row["wer"], row["num_utterances"]) for row in rows] == [(0.5, 2)] * 3
    for key, sign in (("pesq", -1), ("stoi", -1), ("mel_distance", 1)):
        assert sign * rows[0][key] < sign * rows[1][key] < sign * rows[2][key]
    printed, page = capsys.readouterr().out, (tmp_path / "report.html").read_text()
    assert all(word in printed and word in page for word in ("PESQ", "STOI", "griffin-lim", f"{result['pesq']:.2f}"))
    assert 'src="original/said.wav"' in page


def test_without_transcripts_no_recogniser_is_needed_and_a_lost_output_counts(tmp_path, capsys):
    write_resyntheses(tmp_path, {"kept": "", "lost": ""})
    (tmp_path / "lost.wav").unlink()
    result = score(tmp_path, "--asr", tmp_path / "none")
    assert (result["wer"], result["counts"]["missing"]) == (None, 1)
    assert result["pesq"] == pytest.approx((result["utterances"][0]["pesq"] + 1) / 2)
    (tmp_path / "original/kept.wav").write_text("not audio")
    with pytest.raises(SystemExit):
        score(tmp_path)
    assert "cannot read the original" in capsys.readouterr().err
