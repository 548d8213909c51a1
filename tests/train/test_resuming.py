"""What a run does when it is started again with other data, or from another model."""

import shutil
from dataclasses import replace

import pytest
import soundfile
import torch
from lhotse import SupervisionSegment

from tests import tones
from tests.checkpoint.parts import tiny_bundle
from tests.train import toy
from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.checkpoint.store import load_checkpoint, newest_checkpoint, save_checkpoint
from tts_core.data import screening
from tts_core.data.features import cut_mel
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_cuts
from tts_core.runtime.distributed import World
from tts_core.tasks.run import train_rank


def checkpoints(exp_dir):
    return {path: path.read_bytes() for path in exp_dir.rglob("*.pt")}


def loader_of(change):
    return lambda cuts, *rest: toy.TrainLoader(change(cuts), *rest)


def reworded(cuts):
    return [replace(cut, supervisions=[SupervisionSegment(cut.id, "", 0, 1, text="other")]) for cut in cuts]


def as_released(exp_dir):
    """Takes out of the newest checkpoint what format 1 did not record."""
    path, checkpoint = newest_checkpoint(exp_dir)
    del checkpoint["started_from"], checkpoint["data_signature"]["corpus"]
    del checkpoint["data_signature"]["order of the cuts"]
    save_checkpoint(path, checkpoint)


def changed_corpus(source, target, change):
    for split in SPLITS:
        write_cuts(manifest_path(target / "fbank", split), change(list(read_cuts(manifest_path(source, split)))))
    shutil.copytree(source.parent / "lang", target / "lang")
    return target / "fbank"


@pytest.fixture(scope="module")
def few(tone_data, tmp_path_factory):
    """The manifests of the eight shortest training cuts, with their mels."""
    folder = tmp_path_factory.mktemp("few")
    return changed_corpus(tone_data / "fbank", folder, lambda cuts: sorted(cuts, key=lambda cut: cut.duration)[:8])


def train_f5(manifests, exp_dir, *args):
    """Through the entry point of a recipe. Returns the newest checkpoint."""
    quick = ("--max-steps", 1, "--oom-check", False, "--max-duration", 3, "--decoder-dim", 16)
    train_rank(tones.f5_flags(manifests, exp_dir, *quick, *args), World())
    return newest_checkpoint(exp_dir)[1]


@pytest.mark.parametrize(("change", "is_released"), [(reworded, False), (lambda cuts: cuts[1:], True)])
def test_a_finished_run_refuses_another_corpus_and_an_unfinished_one_takes_it(tmp_path, caplog, change, is_released):
    toy.run(tmp_path, "--max-steps 3")
    if is_released:
        as_released(tmp_path)
    before = checkpoints(tmp_path)
    toy.run(tmp_path, "--max-steps 3")
    with pytest.raises(UserError, match=r"checkpoint-3.pt was trained on another corpus.*--max-steps 3"):
        toy.run(tmp_path, "--max-steps 3", loader=loader_of(change))
    assert checkpoints(tmp_path) == before
    caplog.clear()
    assert toy.run(tmp_path, "--max-steps 4", loader=loader_of(change)).seen
    assert "the corpus changed: epoch 1 starts over" in caplog.text


def test_the_same_cuts_in_another_order_are_noticed(tmp_path, caplog):
    toy.run(tmp_path, "--max-steps 3")
    toy.run(tmp_path, "--max-steps 4", loader=loader_of(lambda cuts: [cuts[5], *cuts[1:5], cuts[0], *cuts[6:]]))
    assert "the order of the cuts changed: epoch 1 starts over" in caplog.text
    assert newest_checkpoint(tmp_path)[1]["batches_done"] == 1


def test_a_finished_run_takes_a_new_vocoder_but_keeps_the_voice_that_it_was_trained_on(few, tmp_path):
    def in_another_voice(cuts):
        for cut in cuts:
            cut.recording.sources[0].source = str(tmp_path / "other.wav")
        return cuts

    soundfile.write(tmp_path / "other.wav", tones.speak("lk" * 40, 16000, level=0.5), 16000)
    train_f5(few, tmp_path / "exp")
    (path, _), before = newest_checkpoint(tmp_path / "exp"), checkpoints(tmp_path / "exp")
    old, other = load_checkpoint(path)["blueprint"], changed_corpus(few, tmp_path, in_another_voice)
    train_f5(other, tmp_path / "exp")
    assert checkpoints(tmp_path / "exp") == before
    train_f5(other, tmp_path / "exp", "--vocoder", "griffin-lim")
    assert load_checkpoint(path)["blueprint"] == old | {"config": old["config"] | {"vocoder": "griffin-lim"}}


def test_a_run_resumes_only_from_its_own_pretrained_model_wherever_that_is(few, tmp_path):
    def train(name, *args):
        train_f5(few, tmp_path / "exp", "--pretrained-model-path", tmp_path / name, *args)

    for seed, name in enumerate(("first", "second")):
        bundle, generator = tiny_bundle(), torch.Generator().manual_seed(seed)
        weights = {
            key: each + 0.01 * torch.rand(each.shape, generator=generator) for key, each in bundle.weights.items()
        }
        write_bundle(tmp_path / name, replace(bundle, weights=weights))
    train("first", "--max-steps", 1)
    with pytest.raises(UserError, match=r"it started from .*first, not from .*second"):
        train("second")
    (tmp_path / "first").rename(tmp_path / "moved")
    train("moved", "--max-steps", 2, "--seed", 1)
    shutil.copytree(tmp_path / "second", tmp_path / "first")
    with pytest.raises(UserError, match=r"other weights than .*first has now"):
        train("first")
    as_released(tmp_path / "exp")
    train("moved", "--max-steps", 3)


def test_nothing_that_was_set_aside_or_is_left_of_a_run_is_overwritten(tmp_path):
    toy.run(tmp_path, "--max-steps 2")
    best = (tmp_path / "best-valid-loss.pt").read_bytes()
    (tmp_path / "set-aside-2").mkdir()
    (tmp_path / "checkpoint-2.pt").rename(tmp_path / "set-aside-2/best-valid-loss.pt")
    toy.run(tmp_path, "--max-steps 1")
    assert (tmp_path / "set-aside-1/best-valid-loss.pt").read_bytes() == best
    assert (tmp_path / "set-aside-2/best-valid-loss.pt").read_bytes() != best


def test_cuts_that_would_stop_an_epoch_are_listed_and_left_out(few, tmp_path, monkeypatch, caplog):
    def spoiled(cuts):
        # The longest would be the default voice.
        worst = sorted(cuts, key=lambda cut: -cut.duration)[: 3 if len(cuts) > 3 else 1]
        for cut, text in zip(worst, ["ab cün.", "ab " * 999, None], strict=False):
            cut.supervisions[0].text = text
        return cuts

    manifests = changed_corpus(few, tmp_path, spoiled)
    monkeypatch.setattr(screening, "_MIN_BYTES_TO_REMEMBER", 0)
    train_f5(manifests, tmp_path / "exp", "--max-steps", "None", "--num-epochs", 1)
    listed = (tmp_path / "exp/log/left-out-train.txt").read_text()
    assert listed.count("\n") == 3 and all(cause in listed for cause in ("U+00FC", "tokens for", "no transcript"))
    assert "3 train cuts are left out" in caplog.text and "1 valid cuts are left out" in caplog.text
    tones.command("export", "--exp-dir", tmp_path / "exp")
    assert "ü" not in read_bundle(tmp_path / "exp/export").blueprint.config["prompt_text"]

    monkeypatch.delattr(screening.Screening, "_faults")  # a restart does not check them again
    assert train_f5(manifests, tmp_path / "exp")["epochs_done"] == 1


def test_a_run_goes_on_when_another_recipe_has_prepared_another_mel(tone_data, tmp_path):
    def features(mel):
        tones.command("features", "--manifest-dir", cuts, "--output-dir", tmp_path / "fbank", "--mel", mel)
        return next(iter(read_cuts(manifest_path(tmp_path / "fbank", "train"))))

    def mel_of_run(name, *args):
        return train_f5(tmp_path / "fbank", tmp_path / name, *args)["blueprint"]["config"]["mel"]["name"]

    cuts = changed_corpus(tone_data / "cuts", tmp_path / "few", lambda cuts: cuts[:1])
    shutil.copytree(tone_data / "lang", tmp_path / "lang")
    siblings_cut = features("vocos")
    assert mel_of_run("old", "--max-steps", 1) == "vocos"
    features("tacotron")
    assert cut_mel(siblings_cut, MELS["vocos"]).shape[1] == 100
    assert mel_of_run("old", "--max-steps", 2) == mel_of_run("told", "--max-steps", 1, "--mel", "vocos") == "vocos"
    assert mel_of_run("new", "--max-steps", 1) == "tacotron"
