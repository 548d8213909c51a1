"""The options that the recipes' real scripts record. Here tts-core and python only print what they are asked to do."""

import os
import shutil
import subprocess

import pytest

from tests.recipes.shell import EGS

RECIPES = sorted(path.parent for path in EGS.glob("*/TTS/*/run.sh"))


@pytest.fixture
def call(tmp_path):
    library = EGS.parent / "tts_core/shell/recipe.sh"
    (tmp_path / "bin").mkdir()
    for name in ("tts-core", "python"):
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\n[ "$1" = recipe-library ] && echo "{library}" || echo "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)

    def call(folder, *command):
        env = os.environ | {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(list(map(str, command)), cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


def copy_of(recipe, folder):
    folder.mkdir(parents=True)
    if (recipe / "local").is_dir():
        (folder / "local").symlink_to(recipe / "local")
    for name in ("prepare.sh", "run.sh"):
        shutil.copy(recipe / name, folder)
    return folder


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_run_hands_prepare_nothing_that_would_undo_its_options(recipe, tmp_path, call):
    folder = copy_of(recipe, tmp_path / "project/recipe")
    script = (folder / "prepare.sh").read_text()
    (folder / "prepare.sh").write_text(script[: script.index("\nif stage")] + '\necho "got $num_valid ${dl_dir:-}"\n')
    first = call(folder, "./prepare.sh", "--num-valid", 7, *(["--dl-dir", "/big"] if "dl_dir=" in script else []))
    assert "got 7" in first and first.splitlines()[-1] == call(folder, "./run.sh", "--stop-stage", 1).splitlines()[-1]


def test_recipes_of_a_corpus_keep_each_others_options_and_the_project_can_move(tmp_path, call):
    f5, vocoder = (copy_of(EGS / "demo/TTS" / name, tmp_path / "here" / name) for name in ("f5_tts", "vocoder"))
    call(f5, "./prepare.sh", "--mel", "bigvgan", "--num-test", 9, "--dl-dir", tmp_path / "here/files")
    assert "--num-test 9" in call(vocoder, "./prepare.sh")
    output = call((tmp_path / "here").rename(tmp_path / "there") / "f5_tts", "./run.sh", "--stop-stage", 1)
    assert "fbank --mel bigvgan" in output and "--output-dir ../files/digits" in output


@pytest.mark.parametrize("corpus", ["demo", "custom"])
def test_run_leaves_data_alone_whose_options_are_not_recorded(tmp_path, call, corpus):
    folder = copy_of(EGS / corpus / "TTS/f5_tts", tmp_path / "f5")
    (tmp_path / "data/cuts").mkdir(parents=True)
    (tmp_path / "data/cuts/cuts_train.jsonl.gz").touch()
    output = call(folder, "./run.sh", "--stop-stage", 2)
    assert "stays as it is" in output and "once" not in output and "train.py" in output


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_every_recipe_exports_the_checkpoint_that_it_is_given(recipe, tmp_path, call):
    folder = copy_of(recipe, tmp_path / "project/recipe")
    output = call(folder, "./run.sh", "--stage", 3, "--stop-stage", 3, "--exp-dir", "e", "--epoch", 7, "--avg", 2)
    assert f"export --exp-dir {'e/flow' if recipe.name == 'llm_f5' else 'e'} --epoch 7 --avg 2\n" in output


def test_a_recipes_choice_of_weights_yields_to_the_users(tmp_path, call):
    folder = copy_of(EGS / "wenetspeech4tts/TTS/f5_tts", tmp_path / "f5")
    assert "--avg 14" in call(folder, "./run.sh", "--stage", 3, "--stop-stage", 3)
    assert "--exp-dir exp --iter 500\n" in call(folder, "./run.sh", "--stage", 4, "--stop-stage", 4, "--iter", 500)
    (folder / "exp").mkdir(exist_ok=True)
    (folder / "exp/chosen.json").touch()
    assert "--avg" not in call(folder, "./run.sh", "--stage", 3, "--stop-stage", 3)
