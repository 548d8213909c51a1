"""The corpus of the base recipe. With BASE_DL_DIR naming its download folder, the real teacher is checked too."""

import csv
import importlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.recipes import miniatures, shell
from tests.recipes.shell import EGS, call
from tts_core.data.manifests import read_cuts

LOCAL = EGS / "base/TTS/f5_tts/local"
DL_DIR = Path(os.environ.get("BASE_DL_DIR", ""))
needs_downloads = pytest.mark.skipif("BASE_DL_DIR" not in os.environ, reason="BASE_DL_DIR is not set")


@pytest.fixture
def local(monkeypatch):
    monkeypatch.syspath_prepend(LOCAL)
    yield importlib.import_module
    for script in LOCAL.glob("*.py"):
        sys.modules.pop(script.stem, None)


def test_the_real_speech_is_what_festvox_ru_trains_on(tmp_path):
    base, festvox = (shell.copy_of(f"{name}/f5_tts", tmp_path / name / "f5_tts") for name in ("base", "festvox_ru"))
    voice = miniatures.festvox_ru(dl_dir := tmp_path / "download")
    names = [f"ru_{number:04d}" for number in range(1, 55)]  # the recipes hold out 50
    for name in names:
        shutil.copy(voice / "wav/ru_0000.wav", voice / f"wav/{name}.wav")
    (voice / "etc/txt.done.data").write_text("".join(f'( {n} "Мама мыла раму {n[3:]}." )\n' for n in names), "utf-8")
    for recipe in (base, festvox):
        call(recipe, "./prepare.sh", "--stage", 1, "--stop-stage", 1, "--dl-dir", dl_dir)

    speech = base.parent / "data/speech"
    rows = list(csv.DictReader((speech / "real.csv").read_text("utf-8").splitlines()))
    trained_on = {cut.id for cut in read_cuts(festvox.parent / "data/cuts/cuts_train.jsonl.gz")}
    assert {row["id"].partition("-")[2] for row in rows} == trained_on and len(rows) == 2 * len(trained_on) == 8
    peaks_hz = {}
    for row in rows:
        audio, rate = soundfile.read(speech / row["audio"])
        peaks_hz[row["speaker"]] = np.abs(np.fft.rfft(audio, 10 * rate)).argmax() / 10
    sizes = sorted(peak / peaks_hz["ru_nsh"] for peak in peaks_hz.values())
    assert sizes == pytest.approx([0.9, 1, 1.1, 1.2, 1.3], abs=0.02)


@pytest.mark.parametrize("click", [0, 4])
def test_a_clip_is_trimmed_and_levelled_but_neither_clipped_nor_digitally_silent(local, click):
    audio = np.pad(0.3 * np.sin(np.arange(24000, dtype=np.float32) / 10), (12000, 500))
    audio[20000] += 2 * click
    clip = local("clips").finish(audio, 24000, 1.0, (), seed=0)
    assert len(clip) / 24000 == pytest.approx(1.2, abs=0.02)
    assert 20 * np.log10(clip[:2000].std()) == pytest.approx(-80, abs=1)
    assert np.abs(clip).max() < 1
    assert click or 20 * np.log10(clip[2400:-2400].std()) == pytest.approx(-23, abs=0.2)


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [  # the English ones are entries of Kokoro's own dictionary, with its T for a flap
        ("en", "about, little bird fire.", "əbˈWt, lˈɪTᵊl bˈɜɹd fˈIəɹ."),
        ("en-GB", "care, idea?", "kˈɛː, Idˈɪə?"),
        ("es", "¿Mucho?", "mˈuʧo?"),
    ],
)
def test_phonemes_are_spelled_as_kokoro_learned_them(local, language, text, expected):
    assert local("phonemes").for_kokoro(text, language) == expected


@pytest.mark.parametrize(("kernel", "dilation", "length"), [(3, 1, 1), (3, 5, 77), (7, 3, 200), (11, 5, 1001)])
def test_the_quick_convolution_is_the_plain_one(local, kernel, dilation, length):
    import torch

    torch.manual_seed(0)
    plain, x = torch.nn.Conv1d(6, 6, kernel, dilation=dilation, padding="same"), torch.randn(2, 6, length)
    with torch.no_grad():
        quick = local("quick_block").FourierConv(plain.weight, plain.bias, dilation)
        torch.testing.assert_close(quick(x.mT).mT, plain(x))


def test_a_resized_clip_is_another_voice_with_the_same_text(local, tmp_path):
    clips, module = local("clips"), local("resize_synthetic")
    clips.write_clip(
        clips.clip_path(tmp_path, "ann", "a"), np.sin(2 * np.pi * 200 * np.arange(24000) / 24000), 24000, 1
    )
    clips.write_table(tmp_path / "synthetic.csv", [("a", "Ah, yes.", "ann", "en")])
    module.resize(module.Flags(tmp_path))
    rows = list(csv.DictReader((tmp_path / "resized.csv").read_text().splitlines()))
    assert [(row["speaker"], row["text"]) for row in rows] == [(f"ann_{n:03}", "Ah, yes.") for n in (93, 105, 110)]
    for row, hz in zip(rows, (186, 210, 220), strict=True):
        audio, rate = soundfile.read(tmp_path / row["audio"])
        assert np.abs(np.fft.rfft(audio, rate)).argmax() == pytest.approx(hz, abs=1)


def test_only_plain_sentences_are_read(local):
    lines = [
        "“It’s late, isn’t it?”",
        "Où vas-tu ?",
        "Mr Smith is in.",
        "It is 5.",
        "the BBC said.",
        "No end",
        "A “b”.",
    ]
    assert local("texts").plain_sentences(lines) == ["It's late, isn't it?", "Où vas-tu?"]


def test_durations_are_rounded_to_few_lengths_and_stay_close(local):
    rng, totals = np.random.default_rng(0), set()
    for count in range(3, 200):
        durations = np.r_[15, rng.uniform(0.8, 4, count), 9]
        frames = local("teacher").whole_frames(durations)
        assert frames.min() >= 1 and (np.abs(frames - durations) < 0.5 + 0.2 * durations).all()
        totals.add(frames.sum())
    assert len(totals) < 45


def six_words(text):
    words = re.findall(r"[\w']+", text.lower())
    return {tuple(words[start : start + 6]) for start in range(max(1, len(words) - 5))}


@needs_downloads
def test_no_text_shares_six_words_with_a_test_sentence(local):
    lists = list(EGS.glob("*/TTS/*/local/everyday_*.txt"))
    held_out = {run for path in lists for line in path.read_text("utf-8").splitlines() for run in six_words(line)}
    planned = local("plan").assign_texts(local("voices").make_voices(300), DL_DIR / "sentences", 20)
    assert lists and not [text for _, text in planned if six_words(text) & held_out]


@needs_downloads
def test_the_teacher_agrees_with_its_onnx_graph_whatever_else_is_in_the_batch(local):
    import onnxruntime
    import torch
    from huggingface_hub import hf_hub_download

    from tts_core.audio.config import MELS
    from tts_core.audio.mel import log_mel

    module = local("teacher")
    teacher = module.Teacher(DL_DIR / "kokoro", torch.device("cpu"))
    short, long = module.Utterance("hˈɪɹ mi?", {"af_heart": 1}), module.Utterance("nˈO, nˈɑt nˈW.", {"am_puck": 1})
    _, (states, durations) = teacher.encode([long, short])
    frames = durations.round().clip(min=1).astype(int)
    ours = teacher.decode([long, short], [(states, frames)] * 2)[1]

    graph = onnxruntime.InferenceSession(hf_hub_download(local("convert_teacher").REPOSITORY, "onnx/model.onnx"))
    vocabulary = json.loads((DL_DIR / "kokoro/vocabulary.json").read_text())
    tokens = [0, *(vocabulary[symbol] for symbol in short.phonemes), 0]
    style = teacher.styles["af_heart"][None, len(short.phonemes) - 1].numpy()
    theirs = graph.run(None, {"input_ids": [tokens], "style": style, "speed": np.ones(1, np.float32)})[0].ravel()
    assert len(ours) == len(theirs)
    a, b = (log_mel(torch.from_numpy(0.07 * each / each.std()), MELS["vocos"]) for each in (ours, theirs))
    assert (a - b)[b.mean(dim=1) > -3].abs().mean() < 0.25  # two runs of the teacher differ by 0.08
