"""tts-core distill, for every kind of F5 model."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import soundfile
import torch

import tts_core
from tests import tones
from tests.checkpoint.parts import GOLDEN, refusal
from tests.released import stored
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.specs.llm_f5 import flow_of

RELEASED = Path(__file__).parents[1] / "released/format_1"
BRIEFLY = ("--max-steps", 1, "--max-cuts", 1, "--teacher-num-steps", 2)


def distill(teacher, manifest_dir, exp_dir, *args):
    """The command's arguments."""
    quiet = ("--device", "cpu", "--sample-interval", 0, "--tensorboard", False, "--oom-check", False)
    return "distill", "--teacher", teacher, "--manifest-dir", manifest_dir, "--exp-dir", exp_dir, *quiet, *args


@pytest.mark.parametrize(("kind", "num_steps"), [("aligned", 1), ("padded", 2)])
def test_a_student_comes_closer_to_its_teacher_than_fewer_steps_do(tone_data, tone_bundles, tmp_path, kind, num_steps):
    settings = ("--num-steps", num_steps, "--teacher-num-steps", 4, "--max-steps", 30, "--base-lr", 5e-3)
    manifests = tone_data / ("aligned" if kind == "aligned" else "fbank")
    tones.command(*distill(tone_bundles[kind], manifests, tmp_path, *settings, "--max-cuts", 2))
    teacher, student = (tts_core.load(each, vocoder="mel-fit") for each in (tone_bundles[kind], tmp_path / "export"))

    def mel(voice, **sampling):
        return voice.synthesize("bad cafe.", **sampling).arrays["mel"]

    wanted, hurried = mel(teacher, num_steps=4), mel(teacher, num_steps=num_steps, cfg_strength=0)
    assert (mel(student) - wanted).abs().mean() < 0.7 * (hurried - wanted).abs().mean()


def test_a_voice_of_one_step_teaches_its_guided_steps(tone_data, tmp_path):
    flags = ("--speaker-vectors", True, "--max-steps", 1)
    tones.train_f5(tone_data / "aligned", tmp_path / "voice", *flags)
    tones.command("export", "--exp-dir", tmp_path / "voice")
    tones.command(*distill(tmp_path / "voice/export", tone_data / "aligned", tmp_path, *BRIEFLY[:4]))
    teacher = read_bundle(tmp_path / "export").blueprint.config["teacher"]
    assert (teacher["num_steps"], teacher["cfg_strength"], teacher["student_steps"]) == (4, 1, 1)
    assert tts_core.load(tmp_path / "export").synthesize("bad").duration_s > 0


def test_an_imported_model_is_distilled_on_the_fly(tone_data, tmp_path):
    tones.command("import-model", GOLDEN / "mlx_f5/f5tts_100.safetensors", "--output-dir", tmp_path / "teacher")
    tones.command(*distill(tmp_path / "teacher", tone_data / "cuts", tmp_path, *BRIEFLY, "--on-the-fly-feats", True))
    soundfile.write(tmp_path / "prompt.wav", tones.speak("abc def"), 24000)
    voice = tts_core.load(tmp_path / "export", vocoder="mel-fit")
    assert voice.synthesize("bad", prompt_audio=tmp_path / "prompt.wav", prompt_text="abc def").duration_s > 0.3
    student, teacher = (read_bundle(tmp_path / name).weights for name in ("export", "teacher"))
    assert student.keys() == teacher.keys() and not all(torch.equal(student[name], teacher[name]) for name in teacher)


def test_a_token_model_keeps_its_tokenizer_and_needs_its_own_tokens(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(stored.open_copy(RELEASED, tmp_path / "released"))
    flow = flow_of(read_bundle("bundles/llm_f5"))
    write_bundle(Path("flow"), flow)
    tones.command(*distill("flow", "data/tokens", tmp_path, *BRIEFLY))
    assert read_bundle(tmp_path / "export").blueprint.files == flow.blueprint.files
    assert tts_core.load(tmp_path / "export", vocoder="mel-fit").convert("clips/u0.wav").duration_s > 0.3
    assert "has the tokens of" in refusal(capsys, *distill("bundles/token_f5", "data/tokens", tmp_path / "other"))


def test_a_student_refuses_what_it_has_not_learned(tone_data, tone_bundles, tmp_path, capsys):
    teacher = shutil.copytree(tone_bundles["aligned"], tmp_path / "teacher")
    command = distill(teacher, tone_data / "aligned", tmp_path, *BRIEFLY)
    tones.command(*command)
    voice = tts_core.load(tmp_path / "export", vocoder="mel-fit")
    voice.synthesize("bad", num_steps=1, noise_scale=0.5)
    for other in ({"num_steps": 16}, {"cfg_strength": 2}, {"solver": "midpoint"}):
        with pytest.raises(UserError, match="distilled for --num-steps 1"):
            voice.synthesize("bad", **other)
    with pytest.raises(UserError, match="fine-tune its teacher"):
        tones.train_f5(tone_data / "aligned", tmp_path / "tuned", "--pretrained-model-path", tmp_path / "export")
    assert "student_steps is 2, was 1" in refusal(capsys, *command, "--num-steps", 2)
    bundle = read_bundle(teacher)
    write_bundle(teacher, replace(bundle, weights=read_bundle(tmp_path / "export").weights))
    assert "teacher weights_digest is" in refusal(capsys, *command)
    assert "overwrite its teacher" in refusal(capsys, *command, "--output-dir", teacher)
    assert "--teacher-cfg-strength must" in refusal(capsys, *command, "--teacher-cfg-strength", -1)
