"""Seeded sequences of editing, preparing, training and exporting. Each result is fresh, or is clearly refused.

TTS_CORE_NUM_SEEDS asks for more sequences.
"""

import os
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pytest
import soundfile
import torch

from tests import tones
from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, read_bundle, weights_digest, write_bundle
from tts_core.checkpoint.spec import stored_lexicon
from tts_core.checkpoint.store import load_checkpoint
from tts_core.data.features import cut_mel
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.specs.vocoder import VocoderSpec, default_vocoder

DATA = Path("../data")
EDITS = ("correct", "denoise", "add", "remove", "restore", "rename")


@dataclass(frozen=True)
class Clip:
    name: str
    said: str
    text: str
    level: float = 0.1


def new_vocoder(folder):
    spec = VocoderSpec(GuidedFitArchitecture(), MELS["vocos"])
    write_bundle(folder, bundle := Bundle(spec.blueprint(), spec.arch.build(spec.mel).state_dict()))
    return weights_digest(bundle.weights)


class Project:
    """Does what a user does, and keeps its own account of what should be where. A clip's number never changes."""

    def __init__(self, root, seed, monkeypatch):
        self.root, self.rng, self.chdir = root, random.Random(seed), monkeypatch.chdir
        (root / "f5").mkdir(parents=True)
        self.chdir(root / "f5")
        self.clips, self.removed, self.count = {}, {}, 0
        self.held_out = self.trained = self.prepared = self.lexicon = self.exported_vocoder = None
        self.steps, self.has_moved, self.chosen = 0, False, None
        for _ in range(3):
            self.add()
        self.prepare()
        tones.command("vocabulary", *DATA.glob("cuts/*.gz"), "--output-dir", DATA / "lang")

    def some(self, count):
        return self.rng.sample(sorted(self.clips), min(count, len(self.clips)))

    def change(self, count, changes):
        for number in self.some(count):
            self.clips[number] = replace(self.clips[number], **changes(self.clips[number]))

    def correct(self):
        self.change(5, lambda clip: {"text": self.rng.choice(tones.LETTERS) + clip.text})

    def denoise(self):
        self.change(self.rng.choice([1, 99]), lambda clip: {"level": 0.7 * clip.level})

    def rename(self):
        self.change(4, lambda clip: {"name": f"x{clip.name}"})

    def add(self):
        for self.count in range(self.count + 1, self.count + 5):  # noqa: B020
            text = tones.sentence(self.rng, 3) + "."
            self.clips[self.count] = Clip(f"u{self.count}", text, text)

    def remove(self):
        """A held-out clip, and another."""
        for number in {*sorted(self.splits["test"] & self.clips.keys())[:1], *self.some(1)}:
            if len(self.clips) > 8:
                self.removed[number] = self.clips.pop(number)

    def restore(self):
        self.clips, self.removed = self.clips | self.removed, {}

    def move(self):
        self.root = self.root.rename(self.root.with_name(f"{self.root.name}x"))
        self.chdir(self.root / "f5")
        self.has_moved = True

    def prepare(self):
        shutil.rmtree(clips := self.root / "clips", ignore_errors=True)
        clips.mkdir()
        for clip in self.clips.values():
            soundfile.write(clips / f"{clip.name}.wav", tones.speak(clip.said, level=clip.level), 24000)
            (clips / f"{clip.name}.txt").write_text(clip.text)
        corpus, cuts, fbank = DATA / "corpus/cuts.jsonl.gz", DATA / "cuts", DATA / "fbank"
        for needs, makes, command in (
            (clips, corpus, ("import-corpus", "../clips", "--output-dir", corpus.parent)),
            (corpus, cuts / "cuts_train.jsonl.gz", ("split", corpus, "--output-dir", cuts, "--num-test", 3)),
            (cuts, fbank / "cuts_train.jsonl.gz", ("features", "--manifest-dir", cuts, "--output-dir", fbank)),
        ):
            tones.command("once", "--needs", needs, "--makes", makes, "--", "tts-core", *command)

        numbers, self.splits = {clip.name: number for number, clip in self.clips.items()}, {}
        for split in SPLITS:
            found = list(read_cuts(manifest_path(fbank, split)))
            self.splits[split] = {numbers[cut.id] for cut in found}
            for cut in found:
                assert cut.supervisions[0].text == self.clips[numbers[cut.id]].text
                stored, fresh = (cut_mel(cut, MELS["vocos"], on_the_fly) for on_the_fly in (False, True))
                assert (stored - fresh).abs().max() < 0.1
        assert set().union(*self.splits.values()) == self.clips.keys()
        assert not self.splits["test"] & self.splits["train"]
        for split, first in (self.held_out or {}).items():
            assert self.splits[split] - self.splits["train"] == first & self.clips.keys()
        prepared = {self.clips[number] for number in self.splits["train"]}
        if prepared != self.prepared:
            self.vocoder = new_vocoder(DATA / "vocoder")
        self.prepared, self.has_moved = prepared, False

    def train(self):
        self._train(self.steps + 1)

    def train_again(self):
        self._train(self.steps or 1)

    def _train(self, steps):
        flags = ("--max-steps", steps, "--oom-check", False, "--decoder-dim", 16, "--max-cuts", 1)
        if self.has_moved or (steps == self.steps and self.prepared != self.trained):
            with pytest.raises(UserError, match="run ./prepare.sh again" if self.has_moved else "another corpus"):
                tones.train_f5(DATA / "fbank", Path("exp"), *flags)
            return
        tones.train_f5(DATA / "fbank", Path("exp"), *flags, *(() if self.steps else ("--default-num-steps", 3)))
        self.chosen = self.chosen if steps == self.steps else None
        self.steps, self.trained = steps, self.prepared
        self.held_out = self.held_out or {split: self.splits[split] for split in ("valid", "test")}

    def respell(self):
        if not self.steps:
            return
        flags = () if self.lexicon else ("--lexicon", self.root / "words.tsv")
        self.lexicon = {"abc": tones.sentence(self.rng, 1)}
        (self.root / "words.tsv").write_text(f"abc\t{self.lexicon['abc']}\n")
        self.export(*flags)

    def choose(self):
        self.chosen = self.rng.randint(1, self.steps)
        self.export("--iter", self.chosen)

    def export(self, *flags):
        if not self.steps:
            return
        tones.command("export", *flags)
        bundle = read_bundle("exp/export")
        if self.prepared == self.trained:
            self.exported_vocoder = self.vocoder
        vocoder = default_vocoder(bundle)
        assert (None if vocoder == "mel-fit" else weights_digest(vocoder.weights)) == self.exported_vocoder
        assert dict(stored_lexicon(bundle).entries) == (self.lexicon or {})
        assert bundle.blueprint.config["sampling"]["num_steps"] == 3
        expected = load_checkpoint(Path(f"exp/checkpoint-{self.chosen or self.steps}.pt"))["model"]
        assert weights_digest(bundle.weights) == weights_digest(expected)
        tones.command("export", "--exp-dir", self.root / "f5/exp", "--output-dir", "other")
        assert read_bundle("other").digest() == bundle.digest()
        assert not list(self.root.rglob("*set-aside*"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TTS_CORE_NUM_SEEDS", 2))))
def test_whatever_a_user_does_each_result_is_fresh_or_refused(tmp_path, monkeypatch, seed):
    torch.manual_seed(seed)
    project = Project(tmp_path / "voice", seed, monkeypatch)
    project.train()
    rng = random.Random(seed)
    for edit in rng.sample([*EDITS, "move"], len(EDITS) + 1):
        later = rng.sample(["train", "export", "respell", "choose", "train_again"], 2)
        between = "train" if edit == "move" else rng.choice(EDITS)
        for action in (edit, between, "prepare", "train_again", *later):
            print("Action:", action)
            getattr(project, action)()


def test_denoising_alone_is_another_corpus(tmp_path, monkeypatch):
    project = Project(tmp_path / "voice", 0, monkeypatch)
    project.train()
    project.change(99, lambda clip: {"level": 0.05})
    project.prepare()
    assert project.prepared != project.trained
    project.train_again()
