import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.checkpoint.parts import TOKENS, assert_same, open_bundle, tiny_bundle
from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Blueprint, Bundle, read_bundle, write_bundle
from tts_core.models.aligner import Aligner, AlignerArchitecture
from tts_core.models.f5.architecture import ALIGNED
from tts_core.specs.f5 import AlignerSpec, F5Spec, StoredPrompt
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

PROMPT = {"default_prompt": StoredPrompt(b"RIFF", "a cab")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_round_trip_with_an_aligner_and_a_prompt(tmp_path):
    tokenizer = Tokenizer(TextConfig(lowercase=True), Vocabulary(TOKENS))
    aligner_spec = AlignerSpec(AlignerArchitecture(len(TOKENS), dim=8), MELS["bigvgan"], tokenizer)
    aligner = Bundle(aligner_spec.blueprint(), Aligner(aligner_spec.arch, TOKENS).state_dict())
    changes = {"aligner": aligner, "tokenizer": tokenizer, "mel": MELS["bigvgan"], "prompt_rms": 0.05, **PROMPT}
    bundle = tiny_bundle(changes, **ALIGNED)
    write_bundle(tmp_path, bundle)
    spec, model = open_bundle(tmp_path)
    assert_same(model.state_dict(), bundle.weights)
    assert spec.blueprint() == bundle.blueprint
    assert (spec.tokenizer, spec.default_prompt, spec.prompt_rms) == (tokenizer, PROMPT["default_prompt"], 0.05)
    assert AlignerSpec.of(spec.aligner) == aligner_spec
    assert_same(spec.aligner.weights, aligner.weights)
    with pytest.raises(UserError, match="kind aligner, where f5 is needed"):
        F5Spec.of(read_bundle(tmp_path / "aligner"))


def test_rewriting_drops_the_old_bundles_files_and_keeps_the_users(tmp_path):
    folder = tmp_path / "bundle"
    write_bundle(folder, tiny_bundle(PROMPT))
    (folder / "notes").mkdir()
    (folder / "notes/config.json").write_text("mine")
    (folder / "data").symlink_to("/not/mounted")
    write_bundle(folder, tiny_bundle(variant="v0"))
    assert open_bundle(folder)[0].arch.variant == "v0"
    assert not (folder / "prompt.wav").exists()
    assert (folder / "notes/config.json").read_text() == "mine" and (folder / "data").is_symlink()
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    ("is_bundle", "name"), [(False, "epoch-1.pt"), (False, "config.json"), (False, "tokens.txt"), (True, "prompt.wav")]
)
def test_files_of_the_users_are_never_replaced(tmp_path, is_bundle, name):
    if is_bundle:
        write_bundle(tmp_path, tiny_bundle())
    (tmp_path / name).write_text('{"mine": true}')
    before = contents(tmp_path)
    with pytest.raises(UserError, match=str(tmp_path)):
        write_bundle(tmp_path, tiny_bundle(PROMPT))
    assert contents(tmp_path) == before


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "interrupted"])
def test_an_export_that_is_stopped_between_its_renames_loses_nothing(tmp_path, monkeypatch, is_killed):
    exp, rename = tmp_path / "exp", Path.rename
    write_bundle(exp / "export", tiny_bundle())
    (exp / "export/NOTES.md").write_text("mine")

    def stopping(source, target):
        if source.name.startswith(".partial"):
            shutil.copytree(exp, tmp_path / "killed")
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", stopping)
        write_bundle(exp / "export", tiny_bundle())
    assert (exp / "export/NOTES.md").exists() and not (tmp_path / "killed/export").exists()
    exp = tmp_path / "killed" if is_killed else exp
    write_bundle(exp / "export", tiny_bundle(variant="v0"))
    assert (exp / "export/NOTES.md").read_text() == "mine" and open_bundle(exp / "export")[0].arch.variant == "v0"
    assert [path.name for path in exp.iterdir()] == ["export"]


def test_a_voice_is_not_replaced_by_a_vocoder(tmp_path):
    write_bundle(tmp_path, tiny_bundle())
    before = contents(tmp_path)
    with pytest.raises(UserError, match="kind f5, which one of kind vocoder would replace"):
        write_bundle(tmp_path, Bundle(Blueprint({"kind": "vocoder"}, {}), {}))
    assert contents(tmp_path) == before


def test_nan_weights_spare_the_old_bundle(tmp_path):
    bundle = tiny_bundle()
    write_bundle(tmp_path, bundle)
    before = contents(tmp_path)
    bundle.weights["transformer.proj_out.bias"][3] = torch.nan
    with pytest.raises(UserError, match=r"NaN .* transformer.proj_out.bias"):
        write_bundle(tmp_path, bundle)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokens.txt"])
@pytest.mark.parametrize("kept_share", [None, 0, 0.5], ids=["missing", "empty", "truncated"])
def test_a_damaged_file_is_named(tmp_path, name, kept_share):
    write_bundle(tmp_path, tiny_bundle())
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if kept_share is not None:
        (tmp_path / name).write_bytes(content[: int(kept_share * len(content))])
    with pytest.raises(UserError, match=rf"{name}|\d tokens for a model of 12"):
        open_bundle(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "format version 99.*upgrade"),
        ({"files": ["../tokens.txt"]}, "outside the folder"),
        ({"files": ["/tokens.txt"]}, "outside the folder"),
        ({"architecture": {"vocab_size": 12, "width": 3}}, "damaged.*width"),
    ],
)
def test_a_config_that_we_cannot_follow(tmp_path, change, message):
    write_bundle(tmp_path, tiny_bundle())
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(UserError, match=message):
        open_bundle(tmp_path)


def test_an_experiment_folder_points_to_its_export(tmp_path):
    write_bundle(tmp_path / "export", tiny_bundle())
    with pytest.raises(UserError, match=f"use {tmp_path / 'export'}"):
        read_bundle(tmp_path)
