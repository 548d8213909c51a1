"""The small vocoder, from a corpus to the inside of a voice's bundle."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import tts_core
from tests import tiny_voice, tones
from tests.checkpoint.parts import refusal
from tests.tones import command
from tts_core.audio.config import MELS
from tts_core.checkpoint.bundle import Bundle, read_bundle, write_bundle
from tts_core.data.config import DataConfig
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.pretrained.vocoders import read_vocoder
from tts_core.specs.f5 import F5Spec
from tts_core.specs.vocoder import VocoderSpec
from tts_core.tasks.guided_fit.task import GuidedFitTask
from tts_core.train.config import OptimConfig


@pytest.fixture(scope="module")
def vocoder(tone_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("vocoder")
    flags = ("--max-steps", 30, "--max-speech-minutes", 1, "--device", "cpu")
    command("train-vocoder", "--manifest-dir", tone_data / "fbank", "--output-dir", folder, *flags)
    return folder


@pytest.fixture(scope="module")
def run(tone_data, tmp_path_factory):
    """An F5 run with the default vocoder."""
    folder = tmp_path_factory.mktemp("run")
    tones.train_f5(tone_data / "aligned", folder, "--max-steps", 1)
    return folder


def test_training_lowers_the_losses_on_validation_cuts(vocoder, tone_data):
    task = GuidedFitTask(MELS["vocos"], OptimConfig())
    batch = task.collate(DataConfig(tone_data / "fbank").first_cuts("valid", 4))
    before = task.evaluate(batch)
    task.model.load_state_dict(read_vocoder(vocoder).weights)
    after = task.evaluate(batch)
    assert all(after[name].total < 0.9 * before[name].total for name in ("pitch", "voicing", "envelope"))


def test_a_bundle_carries_its_vocoder_wherever_it_goes(vocoder, run, tmp_path):
    source = shutil.copytree(vocoder, tmp_path / "source")
    command("export", "--exp-dir", run, "--output-dir", tmp_path / "export", "--corpus-vocoder", source)
    shutil.rmtree(source)
    moved = (tmp_path / "export").rename(tmp_path / "moved")
    own, named, weightless = (
        tts_core.load(moved, vocoder=name).synthesize("bad", num_steps=1).audio
        for name in (None, str(vocoder), "mel-fit")
    )
    assert torch.equal(own, named) and not torch.equal(own, weightless)
    assert F5Spec.of(read_bundle(moved)).vocoder == "mel-fit"  # which a model fine-tuned from it gets


def test_export_finds_the_vocoder_of_the_data_from_any_folder(vocoder, tone_data, tmp_path, monkeypatch):
    shutil.copytree(vocoder, tmp_path / "data/vocoder")
    for name in ("aligned", "lang"):
        shutil.copytree(tone_data / name, tmp_path / "data" / name)
    (tmp_path / "f5").mkdir()
    monkeypatch.chdir(tmp_path / "f5")
    tones.train_f5(Path("../data/aligned"), Path("exp"), "--max-steps", 1)
    monkeypatch.chdir(tmp_path)
    for flags, name in (((), "vocoder"), (("--corpus-vocoder", ""), "mel-fit")):
        command("export", "--exp-dir", "f5/exp", *flags)
        assert read_bundle("f5/exp/export").blueprint.config["vocoder"] == name


def test_importing_a_bundle_keeps_its_vocoder(tmp_path):
    (tmp_path / "words.tsv").write_text("tomato\ttomahto\n")
    command("import-model", tiny_voice.bundle(), "--lexicon", tmp_path / "words.tsv", "--output-dir", tmp_path / "new")
    old, new = (tts_core.load(each).synthesize("bad").audio for each in (tiny_voice.bundle(), tmp_path / "new"))
    assert torch.equal(old, new)


def test_a_run_that_names_another_vocoder_keeps_it(vocoder, tone_bundles, tmp_path):
    exp_dir = tone_bundles["aligned"].parent
    command("export", "--exp-dir", exp_dir, "--output-dir", tmp_path, "--corpus-vocoder", vocoder)
    assert json.loads((tmp_path / "config.json").read_text())["vocoder"] == "griffin-lim"
    assert not (tmp_path / "vocoder").exists()


def test_a_vocoder_of_another_mel_is_refused(run, tmp_path, capsys):
    spec = VocoderSpec(GuidedFitArchitecture(), MELS["bigvgan"])
    write_bundle(tmp_path, Bundle(spec.blueprint(), spec.arch.build(spec.mel).state_dict()))
    assert "would give noise" in refusal(capsys, "export", "--exp-dir", run, "--corpus-vocoder", tmp_path)


def test_cuts_without_features_are_refused(tone_data, tmp_path, capsys):
    message = refusal(capsys, "train-vocoder", "--manifest-dir", tone_data / "cuts", "--output-dir", tmp_path)
    assert "run tts-core features" in message


def test_training_can_go_on_from_the_vocoder_of_a_voice(vocoder, run, tone_data, tmp_path):
    command("export", "--exp-dir", run, "--output-dir", tmp_path / "voice", "--corpus-vocoder", vocoder)
    flags = ("--manifest-dir", tone_data / "fbank", "--output-dir", tmp_path / "new", "--device", "cpu")
    old, changes = read_vocoder(vocoder).weights, []
    for steps in (1, 0):
        command("train-vocoder", *flags, "--pretrained-model-path", tmp_path / "voice", "--max-steps", steps)
        new = read_vocoder(tmp_path / "new").weights
        changes.append(max(float((new[name] - old[name]).abs().max()) for name in old))
    assert 0 == changes[1] < changes[0] < 2e-3
