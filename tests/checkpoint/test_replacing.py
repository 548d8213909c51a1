"""No command loses a model by writing another in its place."""

import shutil
from dataclasses import replace

import pytest

from tests import tones
from tests.checkpoint.parts import command, tiny_bundle
from tests.recipes.shell import call, copy_of
from tts_core.checkpoint.bundle import Blueprint, read_bundle, write_bundle
from tts_core.checkpoint.replacing import replace_bundle


def set_aside(folder):
    return [read_bundle(each).digest() for each in sorted(folder.parent.glob(f"{folder.name}-set-aside-*"))]


def test_a_run_replaces_its_own_exports_but_not_those_of_a_deleted_run(tone_data, tmp_path):
    def train_and_export(steps, *flags):
        tones.train_f5(tone_data / "fbank", tmp_path, "--max-steps", steps, "--oom-check", False, *flags)
        command("export", "--exp-dir", tmp_path)
        return read_bundle(tmp_path / "export").digest()

    assert train_and_export(1) != (second := train_and_export(2, "--store-prompt", False))
    assert not set_aside(tmp_path / "export")
    for path in tmp_path.glob("*.pt"):
        path.unlink()
    train_and_export(1)
    assert set_aside(tmp_path / "export") == [second]


def test_voices_that_share_their_weights_are_told_apart(tmp_path, caplog):
    plain, folder = tiny_bundle(), tmp_path / "voice"
    anna, ben = (
        replace(plain, blueprint=Blueprint(plain.blueprint.config, plain.blueprint.files | {"prompt.wav": name}))
        for name in (b"anna", b"ben")
    )
    for bundle in (plain, anna, anna, ben):
        replace_bundle(folder, bundle)
    assert len(set_aside(folder)) == 1 and (tmp_path / "voice-set-aside-1/prompt.wav").read_bytes() == b"anna"
    assert "voice-set-aside-1" in caplog.text


def test_an_export_to_elsewhere_writes_nothing_into_the_run(tmp_path):
    (tmp_path / "exp").mkdir()
    replace_bundle(tmp_path / "voice", tiny_bundle(), tmp_path / "exp")
    assert not list((tmp_path / "exp").iterdir())


def test_importing_keeps_another_voice(tone_bundles, tmp_path):
    shutil.copytree(tone_bundles["aligned"], tmp_path / "voice")
    for _ in range(2):
        command("import-model", tone_bundles["padded"], "--output-dir", tmp_path / "voice")
    assert set_aside(tmp_path / "voice") == [read_bundle(tone_bundles["aligned"]).digest()]


@pytest.fixture
def recipe(tone_data, tmp_path):
    (tmp_path / "data").symlink_to(tone_data)
    folder = copy_of("custom/f5_tts", tmp_path / "f5")
    tones.train_f5(tone_data / "aligned", folder / "exp", "--max-steps", 1, "--vocoder", "griffin-lim")
    return folder


BRIEFLY = "--max-steps 1 --max-cuts 1 --teacher-num-steps 1 --sample-interval 0 --tensorboard False --oom-check False"


def stage_3(folder, *options):
    call(folder, "./run.sh", "--stage", 3, "--stop-stage", 3, "--device", "cpu", *options)
    return read_bundle(folder / "exp/export")


def test_a_student_that_was_distilled_by_hand_outlives_reruns(recipe, tone_data):
    exp = recipe / "exp"
    command("export", "--exp-dir", exp, "--output-dir", exp / "teacher")
    write_bundle(exp / "export", other := tiny_bundle())
    flags = "--manifest-dir", tone_data / "aligned", "--exp-dir", exp / "distill", "--output-dir", exp / "export"
    command("distill", "--teacher", exp / "teacher", *flags, "--device", "cpu", *BRIEFLY.split())
    assert read_bundle(exp / "export-set-aside-1").weights.keys() == other.weights.keys()
    student = stage_3(recipe)
    assert student.blueprint.config["teacher"] and (exp / "teacher/config.json").exists()
    tones.train_f5(tone_data / "aligned", exp, "--max-steps", 2)
    assert not stage_3(recipe).blueprint.config.get("teacher")
    assert set_aside(exp / "export")[1:] == [student.digest()]


def test_a_recipes_own_student_and_teacher_follow_the_run(recipe, tone_data):
    exp = recipe / "exp"
    first = stage_3(recipe, "--distill-steps", 1, "--distill-flags", BRIEFLY).blueprint.config["teacher"]
    assert (exp / "teacher/prompt.wav").exists()
    tones.train_f5(tone_data / "aligned", exp, "--max-steps", 2, "--store-prompt", False)
    assert stage_3(recipe).blueprint.config["teacher"] != first and not list(exp.glob("*/prompt.wav"))
    assert not stage_3(recipe, "--distill-steps", "").blueprint.config.get("teacher")
    assert not (exp / "teacher").exists() and not list(exp.glob("*set-aside*"))
