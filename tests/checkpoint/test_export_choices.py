"""Every route to a run's bundle gives the same bundle."""

import shutil
from dataclasses import replace

import pytest

from tests import tones
from tests.checkpoint.parts import assert_same, command, refusal
from tests.checkpoint.published_vocoders import save_vocos
from tts_core.checkpoint.bundle import Blueprint, read_bundle, weights_digest, write_bundle
from tts_core.pretrained.vocoders import read_vocoder


def train(tone_data, exp_dir, *flags):
    tones.train_f5(tone_data / "fbank", exp_dir, "--max-steps", 1, "--oom-check", False, *flags)


@pytest.fixture
def exp(tone_bundles, tmp_path):
    (tmp_path / "exp").mkdir()
    shutil.copy(next(tone_bundles["padded"].parent.glob("checkpoint-*.pt")), tmp_path / "exp")
    (tmp_path / "words.tsv").write_text("abc\tdef\n")
    return tmp_path / "exp"


def test_a_vocoders_folder_goes_into_the_bundle_and_into_those_made_from_it(tone_data, tmp_path):
    save_vocos(tmp_path / "vocos")
    weights, first, second = read_vocoder(tmp_path / "vocos").weights, tmp_path / "first", tmp_path / "second"
    train(tone_data, first, "--vocoder", tmp_path / "vocos")
    train(tone_data, first)
    command("export", "--exp-dir", first)
    shutil.rmtree(tmp_path / "vocos")
    command("export", "--exp-dir", first)
    train(tone_data, second, "--pretrained-model-path", first / "export")
    command("export", "--exp-dir", second)
    for run in (first, second):
        assert str(tmp_path) not in (run / "export/config.json").read_text()
        assert_same(read_vocoder(run / "export/vocoder").weights, weights)


def test_a_lexicon_stays_until_it_is_removed(exp, tmp_path, capsys):
    def has_lexicon(*flags):
        command("export", "--exp-dir", exp, *flags)
        return (exp / "export/lexicon.json").exists()

    command("export", "--exp-dir", exp, "--lexicon", tmp_path / "words.tsv", "--output-dir", tmp_path / "trial")
    assert not has_lexicon() and has_lexicon("--lexicon", tmp_path / "words.tsv")
    shutil.rmtree(exp / "export")
    assert has_lexicon()
    (tmp_path / "words.tsv").unlink()
    assert has_lexicon()
    assert "words.tsv" in refusal(capsys, "export", "--exp-dir", exp, "--lexicon", tmp_path / "words.tsv")
    assert not has_lexicon("--lexicon", "") and not has_lexicon()


def test_a_student_stays_while_it_imitates_the_runs_weights(exp, tmp_path):
    command("export", "--exp-dir", exp)
    write_bundle(exp / "teacher", teacher := read_bundle(exp / "export"))

    def export_over_student_of(digest, *flags):
        config = teacher.blueprint.config | {"teacher": {"weights_digest": digest}}
        weights = {name: 0 * weight for name, weight in teacher.weights.items()}
        write_bundle(
            exp / "export", replace(teacher, blueprint=Blueprint(config, teacher.blueprint.files), weights=weights)
        )
        command("export", "--exp-dir", exp, *flags)
        return weights_digest(read_bundle(exp / "export").weights)

    own = weights_digest(teacher.weights)
    assert export_over_student_of(own, "--lexicon", tmp_path / "words.tsv") != own
    assert (exp / "export/lexicon.json").exists() and (exp / "teacher/lexicon.json").exists()
    assert export_over_student_of(own, "--student", False) == export_over_student_of("other") == own
