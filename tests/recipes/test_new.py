"""tts-core new, from a checkout and from a wheel."""

import os
import re
import subprocess
import sys

import pytest

from tests.recipes.shell import EGS, copy_of
from tts_core.base.errors import UserError, require

RECIPES = [f"{path.parts[-4]}/{path.parts[-2]}" for path in sorted(EGS.glob("*/TTS/*/run.sh"))]


def without_checkout(script):
    return [line for line in script.splitlines() if not re.search("venv|shellcheck source|recipe-library", line)]


def scripts(folder):
    paths = [*folder.glob("*.*"), *folder.glob("local/*.*")]
    return {
        path.relative_to(folder): (without_checkout(path.read_text("utf-8")), os.access(path, os.X_OK))
        for path in paths
        if path.suffix in (".py", ".sh")
    }


def test_a_wheel_holds_every_recipe_with_the_docs_that_it_links_to(tmp_path):
    site, pip = tmp_path / "site packages", [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "wheel", *offline, "--wheel-dir", tmp_path, EGS.parent], check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert wheel.stat().st_size < 14_000_000  # the base, and nothing that a run has left in the checkout
    subprocess.run([*pip, "install", *offline, "--target", site, wheel], check=True)
    assert len(RECIPES) >= 14
    (first, *others), installed = RECIPES, {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    subprocess.run([site / "bin/tts-core", "new", first, f"my recipes/{first}"], **installed, check=True)
    code = "import sys, tts_core.cli.main as m; [m.main(['new', each, f'my recipes/{each}']) for each in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *others], **installed, check=True)
    for recipe in RECIPES:
        copy = tmp_path / "my recipes" / recipe
        assert scripts(copy) == scripts(EGS / recipe.replace("/", "/TTS/"))
        readme = (copy / "README.md").read_text("utf-8")
        pages = re.findall(r"\(`((?:docs|egs)/[^`]+)`\)", readme)
        assert pages and all((site / "tts_core" / page).is_file() for page in pages)
    assert (site / "tts_core/shell/recipe.sh").is_file() and (
        site / "tts_core/evaluate/templates/report.html"
    ).is_file()


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_copy_has_no_link_to_the_checkout(recipe, tmp_path):
    for path in copy_of(recipe, tmp_path / "copy").rglob("*.*"):
        assert not re.search(
            rf"file://|\]\(\.\./|\.\./\.\./\.\./|{re.escape(str(EGS.parent))}/", path.read_text("utf-8")
        )


@pytest.mark.parametrize("name", ["Demo/F5_TTS", "demo/TTS/f5_tts", "./egs/demo/TTS/f5_tts/"])
def test_a_recipe_may_be_named_by_its_path(name, tmp_path):
    assert scripts(copy_of(name, tmp_path)) == scripts(EGS / "demo/TTS/f5_tts")


def test_nothing_is_overwritten_and_a_wrong_name_gets_the_choices(tmp_path, capsys):
    (tmp_path / "run.sh").write_text("mine")
    for name, folder, message in [
        ("demo/f5_tts", tmp_path, "choose a new or empty folder"),
        ("demo/f5_tts", tmp_path / "run.sh", "choose a new or empty folder"),
        ("demo", tmp_path / "new", "custom/f5_tts, demo/f5_tts"),
        ("../tts_core/cli", tmp_path / "new", "there is no recipe"),
    ]:
        with pytest.raises(SystemExit, match="1"):
            copy_of(name, folder)
        assert message in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_data_folder_that_is_in_the_way_is_pointed_out(tmp_path, capsys):
    copy_of("demo/f5_tts", tmp_path / "first")
    assert "--data-dir" not in capsys.readouterr().out
    (tmp_path / "data").mkdir()
    copy_of("custom/f5_tts", tmp_path / "second")
    assert "--data-dir" in capsys.readouterr().out


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(
        UserError, match=r"no_such_module is not installed: run .*python.* -m pip install 'tts-core\[llm\]'"
    ):
        require("no_such_module", "llm")
