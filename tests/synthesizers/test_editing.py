"""Editing with barely trained models. What an edit says, and its pitch, are tested where models are trained."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch

import tts_core
from tests import tones
from tests.checkpoint.parts import refusal
from tts_core.base.errors import UserError
from tts_core.models.f5.intonation import join_pitch, semitones

RELEASED = Path(__file__).parents[1] / "released/format_1"
TEXT = "abc def ghi jkl bad."
WORD_S = 3 * tones.LETTER_S + tones.SPACE_S


@pytest.fixture(scope="module")
def voice(tone_bundles):
    return tts_core.load(tone_bundles["aligned"])


@pytest.fixture
def recording(tmp_path):
    soundfile.write(tmp_path / "old.wav", tones.speak(TEXT, 16000), 16000)
    return tmp_path / "old.wav"


def assert_untouched(old_path, new_path, edits):
    (old, rate), (new, new_rate) = soundfile.read(old_path), soundfile.read(new_path)
    rounding = 1e-7 if old_path.suffix == ".mp3" else 0  # its decoder's last bit depends on how the file is read
    old_kept, new_kept = np.ones(len(old), bool), np.ones(len(new), bool)
    for edit in edits:
        old_kept[round(edit.old_start_s * rate) : round(edit.old_end_s * rate)] = False
        new_kept[round(edit.start_s * rate) : round(edit.end_s * rate)] = False
    assert rate == new_rate and old_kept.mean() > 0.3
    np.testing.assert_allclose(new[new_kept], old[old_kept], rtol=0, atol=rounding)


@pytest.mark.parametrize(
    ("new_text", "expected"),
    [
        ("abc face ghi jkl bad.", [("def", "face", 1, 2)]),
        ("abc def face ghi jkl bad.", [("", "face", 2, 2)]),
        ("abc def bad.", [("ghi jkl", "", 2, 4)]),
        ("face def jkl bad ace.", [("abc", "face", 0, 1), ("ghi", "", 2, 3), ("", "ace.", 5, 5)]),
    ],
)
def test_the_words_are_found_and_the_rest_is_untouched(voice, recording, tmp_path, new_text, expected):
    result = voice.edit(recording, TEXT, new_text, num_steps=1)
    result.save(tmp_path / "new.wav")
    assert_untouched(recording, tmp_path / "new.wav", result.edits)
    for edit, (old, new, first_word, end_word) in zip(result.edits, expected, strict=True):
        assert (edit.old_text, edit.new_text) == (old, new)
        assert (edit.old_start_s, edit.old_end_s) == pytest.approx((first_word * WORD_S, end_word * WORD_S), abs=0.15)
    assert result.duration_s == pytest.approx(len(tones.speak(new_text)) / 24000, abs=0.15)
    assert [word.text for word in result.words] == new_text.split()
    [kept] = [word for word in result.words if word.text.startswith("bad")]
    assert tones.transcribe(result.audio[round(kept.start_s * 16000) :][:2400], 16000) == "ba"


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "levels", "saved"),
    [
        ("a.wav", 8000, "ULAW", [1], "ULAW"),
        ("a.flac", 44100, "PCM_24", [1, 0], "PCM_24"),
        ("a.wav", 48000, "PCM_32", [1, 0.5], "PCM_32"),
        ("a.wav", 22050, "FLOAT", [15], "FLOAT"),
        ("a.mp3", 24000, "MPEG_LAYER_III", [1], "FLOAT"),
    ],
)
def test_the_recordings_format_is_kept(voice, tmp_path, name, rate, subtype, levels, saved):
    old, new = tmp_path / name, tmp_path / f"new-{name.replace('mp3', 'wav')}"
    soundfile.write(old, tones.speak(TEXT, rate)[:, None] * np.array(levels, float), rate, subtype)
    result = voice.edit(old, TEXT, TEXT.replace("ghi", "face"), num_steps=1)
    result.save(new)
    assert_untouched(old, new, result.edits)
    assert soundfile.info(new).subtype == saved
    assert soundfile.read(new, always_2d=True)[0].any(axis=0).tolist() == [level > 0 for level in levels]


def test_a_result_can_be_converted_like_any_other(voice, recording, tmp_path):
    result = voice.edit(recording, TEXT, "abc def bad.", num_steps=1)
    result.save(tmp_path / "a.mp3")
    result.save(tmp_path / "a.wav", sample_rate=8000)
    assert (soundfile.info(tmp_path / "a.mp3").format, soundfile.info(tmp_path / "a.wav").samplerate) == ("MP3", 8000)


def test_long_silence_and_an_offset_do_not_misplace_an_edit(voice, recording, tmp_path):
    soundfile.write(tmp_path / "padded.wav", np.pad(tones.speak(TEXT, 16000), 48000) + 0.02, 16000)
    plain, padded = (
        voice.edit(path, TEXT, TEXT.replace("ghi", "face"), num_steps=1).edits[0]
        for path in (recording, tmp_path / "padded.wav")
    )
    assert np.array(padded[2:]) - 3 == pytest.approx(plain[2:], abs=0.03)


def test_edits_around_a_very_short_word_become_one(voice, tmp_path):
    soundfile.write(tmp_path / "a.wav", tones.speak("abc def g hij kl."), 24000)
    result = voice.edit(tmp_path / "a.wav", "abc def g hij kl.", "abc g ace hij kl.", num_steps=1)
    assert [edit[:2] for edit in result.edits] == [("def g", "g ace")]


def test_pasted_characters_become_those_that_the_model_knows(voice, recording):
    result = voice.edit(recording, TEXT, "Abc “café” ghi jkl bad.", num_steps=1)
    assert [edit[:2] for edit in result.edits] == [("def", "cafe")]


def test_speed_governs_the_new_words_only(voice, recording):
    normal, slow = (voice.edit(recording, TEXT, "abc face ghi jkl bad.", speed=each, num_steps=1) for each in (1, 0.5))
    word = normal.words[1]
    assert slow.duration_s - normal.duration_s == pytest.approx(word.end_s - word.start_s, abs=0.04)


@pytest.mark.parametrize(
    ("text", "fault"),
    [("abc def jkl bad.", "lack a word around 'abc def jkl'"), ("abc def kale ghi jkl bad.", "not seem to be spoken")],
)
def test_a_transcript_that_does_not_fit_is_refused_only_near_the_edit(voice, recording, text, fault):
    with pytest.raises(UserError, match=fault):
        voice.edit(recording, text, text.replace("def", "face"), num_steps=1)
    assert voice.edit(recording, text, f"face {text}", num_steps=1).edits[0].old_end_s < 0.15


def test_a_user_who_is_sure_of_the_text_can_insist(tone_bundles, recording, tmp_path, capsys):
    flags = "--model", tone_bundles["aligned"], "--audio", recording, "--output", tmp_path / "new.wav", "--num-steps", 1
    texts = "--text", "abc def jkl bad.", "--new-text", "abc face jkl bad."
    tones.command("edit", *flags, *texts, "--check-fit", False)
    assert "'def' -> 'face'" in capsys.readouterr().out


def test_the_command_does_as_python_with_a_bundle_of_format_1(recording, tmp_path, capsys):
    bundle, text, new_text = RELEASED / "bundles/f5_aligned", "abc dab cad bad.", "abc cab cad bad."
    soundfile.write(recording, tones.speak(text), 24000)
    texts = ("--text", text, "--new-text", new_text, "--seed", 3, "--num-steps", 2)
    tones.command("edit", "--model", bundle, "--audio", recording, *texts, "--output", tmp_path / "command.wav")
    assert "'dab' -> 'cab'" in capsys.readouterr().out
    result = tts_core.load(bundle).edit(recording, text, new_text, seed=3, num_steps=2)
    result.save(tmp_path / "python.wav")
    assert (tmp_path / "command.wav").read_bytes() == (tmp_path / "python.wav").read_bytes()
    assert json.loads((tmp_path / "command.words.json").read_text()) == [word._asdict() for word in result.words]
    assert_untouched(recording, tmp_path / "command.wav", result.edits)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"--model": RELEASED / "bundles/f5_padded"}, "no aligner"),
        ({"--model": RELEASED / "bundles/tacotron"}, "does not fill gaps"),
        ({"--model": RELEASED / "bundles/token_f5"}, "does not fill gaps"),
        ({"--model": RELEASED / "bundles/vocos"}, "does not fill gaps"),
        ({"--new-text": TEXT.rstrip(".")}, "the same words"),
        ({"--new-text": ""}, "in --new-text: the text is empty"),
        ({"--text": "abc ж"}, "in --text: not in the vocabulary"),
        ({"--text": "lid hag fej cab kid."}, "old.wav: give exactly the words"),
        ({"--text": "abc " * 100}, "too long for"),
        ({"--new-text": "abc " * 400}, "the limit is 45 s"),
        ({"--audio": "lost.wav"}, "no such audio file"),
        ({"--audio": __file__}, "as audio"),
        ({"--output": "old.wav"}, "would overwrite the recording"),
        ({"--output": "new.mp3"}, "must end in .wav or .flac"),
        ({"--model": RELEASED / "bundles/f5_aligned", "--pitch": 2}, "cannot follow --pitch"),
    ],
)
def test_what_cannot_be_edited_is_refused_with_the_reason(tone_bundles, recording, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(recording.parent)
    before = recording.read_bytes()
    usual = {"--model": tone_bundles["aligned"], "--audio": recording, "--text": TEXT, "--new-text": "abc."}
    args = [part for flag in (usual | {"--output": "new.wav"} | flags).items() for part in flag]
    assert message in refusal(capsys, "edit", *args)
    assert list(recording.parent.iterdir()) == [recording] and recording.read_bytes() == before


def test_a_gaps_pitch_meets_the_recording_at_both_ends():
    known = torch.arange(100) // 20 != 2
    recorded = torch.tensor([110.0] * 40 + [0.0] * 20 + [90.0] * 40)
    recorded[39] = 220  # a slip of the tracker
    predicted = torch.full((100,), 100.0).index_fill(0, torch.tensor([50]), 0)
    pitch = join_pitch(recorded, predicted, known)
    assert pitch[known].equal(recorded[known]) and pitch[50] == 0
    assert pitch[[40, 59]].tolist() == pytest.approx([110, 90])
    assert semitones(pitch[40:50]).diff().abs().max() < 0.2
