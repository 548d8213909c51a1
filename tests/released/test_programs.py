"""What users copied from release 0.2.0 still runs. When this fails, mend the code: release_0_2_0/ never changes.

custom/ is that release's custom recipe, and docs.md has the examples of its docs. See also test_examples.py.
"""

import json
import re
import shutil

import pytest

from tests import examples, tones
from tests.recipes.shell import call, copy_of

BRIEFLY = ("--max-steps", 2, "--num-workers", 0, "--tensorboard", False, "--sample-interval", 0)


@pytest.fixture
def custom(tmp_path):
    return shutil.copytree(examples.RELEASE / "custom", tmp_path / "f5_tts")


def assert_trains_speaks_and_is_scored(folder, kind, *options):
    assert "Finished: 2 updates" in call(folder, "./run.sh", "--stage", 2, "--device", "cpu", *options, "--", *BRIEFLY)
    assert json.loads((folder / "exp/export/config.json").read_text())["kind"] == kind
    score = json.loads((folder / "exp/infer/test/score.json").read_text())
    assert score["counts"]["ok"] == score["num_utterances"] > 0


def test_the_custom_recipe_goes_from_recordings_to_a_score(custom, tmp_path, tiny_model):
    metadata = tones.write_corpus(tmp_path / "recordings", 8)
    call(custom, "./prepare.sh", "--metadata", metadata, "--aligner-steps", 3, "--vocoder-steps", 1)
    assert_trains_speaks_and_is_scored(custom, "f5", "--asr", tiny_model())


def test_the_guides_example_model_trains_speaks_and_is_scored(tmp_path, tone_data, tiny_model):
    folder = copy_of("demo/tacotron", tmp_path / "hum")
    for name, code in examples.files_in((examples.RELEASE / "docs.md").read_text("utf-8")).items():
        (folder / name).write_text(code)
    assert_trains_speaks_and_is_scored(folder, "hum", "--data-dir", tone_data, "--asr", tiny_model())


def test_the_custom_recipe_gets_every_node_for_training_and_inference_only(custom, capsys):
    tones.command("slurm", "--dry-run", True, "--nodes", 4, "--", custom, "--stage", 2)
    jobs = re.findall(r"--job-name=f5_tts-run-(\d) --nodes=(\d)", capsys.readouterr().out)
    assert jobs == [("2", "4"), ("3", "1"), ("4", "4"), ("5", "1")]
