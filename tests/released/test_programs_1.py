"""What users copied from the first release still runs.

When one of these fails, mend the code: programs_1/ never changes.
programs_1/tacotron holds the scripts of egs/demo/TTS/tacotron, and programs_1/hum the files of docs/adding-a-model.md.
"""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests import tones
from tests.recipes.shell import call

RELEASED = Path(__file__).with_name("programs_1")
BRIEFLY = ("--max-steps", 2, "--num-workers", 0, "--tensorboard", False, "--sample-interval", 0)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """A folder whose data/ the released prepare.sh has made. Tones stand in for the speech of its stage 0."""
    folder = tmp_path_factory.mktemp("released-programs")
    tones.command("import-corpus", tones.write_corpus(folder / "download", 8), "--output-dir", folder / "data/corpus")
    recipe = shutil.copytree(RELEASED / "tacotron", folder / "tacotron")
    call(recipe, "./prepare.sh", "--stage", 1, "--num-valid", 1, "--num-test", 1)
    return folder


@pytest.mark.parametrize("kind", ["tacotron", "hum"])
def test_a_released_recipe_trains_speaks_and_is_scored(kind, corpus, tiny_model):
    folder = shutil.copytree(RELEASED / "tacotron", corpus / kind, dirs_exist_ok=True)
    shutil.copytree(RELEASED / kind, folder, dirs_exist_ok=True)  # the example replaces that recipe's Python scripts
    output = call(folder, "./run.sh", "--stage", 2, "--device", "cpu", "--asr", tiny_model(), "--", *BRIEFLY)
    assert "Finished: 2 updates" in output
    assert json.loads((folder / "exp/export/config.json").read_text())["kind"] == kind
    counts = json.loads((folder / "exp/infer/test/score.json").read_text())["counts"]
    assert counts["ok"] + counts["truncated"] == 1  # a Tacotron this young may not stop


def test_a_released_recipe_gets_every_node_for_training_and_inference_only(tmp_path, capsys):
    folder = shutil.copytree(RELEASED / "tacotron", tmp_path / "tacotron")
    tones.command("slurm", "--dry-run", True, "--nodes", 4, "--", folder, "--stage", 2)
    jobs = re.findall(r"--job-name=tacotron-run-(\d) --nodes=(\d)", capsys.readouterr().out)
    assert jobs == [("2", "4"), ("3", "1"), ("4", "4"), ("5", "1")]
