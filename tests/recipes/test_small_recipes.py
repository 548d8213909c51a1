"""The demo and custom recipes, from copies of their folders, with the real shell scripts."""

import json
import os
import random
import sys
from pathlib import Path

import pytest
import soundfile

from tests import tones
from tests.recipes import shell
from tests.recipes.shell import EGS, call
from tts_core.data.digits import VOICES, voice_files

BRIEFLY = ("--max-steps", 2, "--sample-interval", 0, "--tensorboard", False)


def copy_of(corpus, tmp_path):
    return shell.copy_of(f"{corpus}/f5_tts", tmp_path / "my recipes" / "f5")


def scored(folder):
    score = json.loads((folder / "exp/infer/test/score.json").read_text())
    assert score["counts"]["ok"] == score["num_utterances"] == score["floor"]["num_utterances"]
    return score["num_utterances"]


def test_the_demo_goes_from_nothing_to_a_command_that_speaks(tmp_path, tiny_model):
    folder = copy_of("demo", tmp_path)
    for name in VOICES:  # since the scripts run offline
        voice_files(name)
    prepare = ("./prepare.sh", "--num-utterances", 14, "--num-valid", 2, "--num_test=4", "--aligner-steps", 3)
    call(folder, *prepare)
    assert call(folder, *prepare).count("is up to date") == 8  # six steps, and corpus.html after two of them
    output = call(folder, "./run.sh", "--stage", 2, "--device", "cpu", "--asr", tiny_model(), "--", *BRIEFLY)
    assert "too short for an averaging window" in output and " of 4 outputs have their prompt's voice" in output
    assert scored(folder) == 4
    *_, report, _, suggestion = output.split("To listen")[1].splitlines()[:4]
    assert Path(report.strip()).is_file()
    call(tmp_path, "bash", "-c", suggestion)
    assert soundfile.info(tmp_path / "out.wav").duration > 0.5


def test_the_demo_counts_the_outputs_that_have_their_prompts_voice(tmp_path):
    """One voice has only low tones and the other only high ones. The last output is in the wrong one."""
    rng, voices = random.Random(0), {"low": tones.LETTERS[:5], "high": tones.LETTERS[-5:]}
    spoken_by = {"low-0": "low", "low-1": "low", "high-2": "high", "high-3": "low"}
    for name, heard in spoken_by.items():
        speaker = name.split("-")[0]
        for folder, voice in ((tmp_path, heard), (tmp_path / "prompt", speaker), (tmp_path / "floor", speaker)):
            folder.mkdir(exist_ok=True)
            soundfile.write(folder / f"{name}.wav", tones.speak(tones.sentence(rng, 4, voices[voice])), 24000)
    rows = [json.dumps({"id": name, "companions": ["prompt", "floor"]}) for name in spoken_by]
    (tmp_path / "results.jsonl").write_text("\n".join(rows))
    output = call(EGS / "demo/TTS/f5_tts", "python", "local/check_voices.py", tmp_path)
    assert "3 of 4 outputs have their prompt's voice, of the 2 in the test set" in output


def test_custom_goes_from_recordings_to_a_score_on_two_ranks(tmp_path, tiny_model):
    folder, metadata = copy_of("custom", tmp_path), tones.write_corpus(tmp_path / "my $voice", 12)
    assert "--metadata FILE" in call(folder, "./prepare.sh", status=1)
    briefly = ("--num-test", 1, "--aligner-steps", 3, "--vocoder-steps", 2, "--train-anyway", True)
    call(folder, "./prepare.sh", "--metadata", metadata, "--language", "none", *briefly)
    options = ("--device", "cpu", "--world-size", 2, "--asr", tiny_model())
    output = call(folder, "./run.sh", "--stage", 2, *options, "--", *BRIEFLY)
    assert "2.7M parameters: 2 x cpu" in output and "holds a training recording" in output
    assert "--sentences FILE" in output
    assert scored(folder) == 1
    briefly = "--max-steps 1 --max-cuts 1 --teacher-num-steps 1 --sample-interval 0 --tensorboard False"
    distilling = ("--stage", 3, "--stop-stage", 3, "--distill-steps", 1, "--distill-flags", briefly)
    assert "Finished: 1 updates" in call(folder, "./run.sh", *distilling, *options)
    call(folder, "tts-core", "export")  # which keeps the student
    student, teacher = (json.loads((folder / f"exp/{name}/config.json").read_text()) for name in ("export", "teacher"))
    assert student["sampling"]["num_steps"] == 1 < teacher["sampling"]["num_steps"]
    assert (folder / "exp/export/vocoder/model.safetensors").is_file()


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["--help"], 0, "--stop-stage 5"),
        (["--max-steps", "5"], 1, "./run.sh -- --max-steps 5"),
        (["--stage"], 1, "--stage needs a value"),
        (["--stage", "two"], 1, "must be a number"),
        (["--PATH", "x"], 1, "has no option"),
        (["--stage", "6", "--", "--max-steps", "5"], 1, "no stage to run from --stage 6 to --stop-stage 5"),
    ],
)
def test_options_are_explained(args, status, message):
    assert message in call(EGS / "demo/TTS/f5_tts", "./run.sh", *args, status=status)


def test_a_script_that_hands_nothing_on_refuses_further_arguments():
    assert "takes nothing after --" in call(EGS / "demo/TTS/f5_tts", "./prepare.sh", "--", "--mel", "bigvgan", status=1)


def test_a_link_to_the_command_leads_to_its_python(tmp_path):
    folder = copy_of("demo", tmp_path)
    (tmp_path / "tts-core").symlink_to(Path(sys.executable).with_name("tts-core"))
    (folder / "train.py").write_text("import sys; print('trained by', sys.prefix)")
    output = call(folder, "env", f"PATH={tmp_path}:{os.defpath}", "./run.sh", "--stage", 2, "--stop-stage", 2)
    assert f"trained by {sys.prefix}" in output


def test_once_redoes_a_step_only_when_something_changed(tmp_path):
    source, result, count = (tmp_path / name for name in ("source", "result", "count"))

    def runs(word="a", jobs=1, status=0):
        script = f'echo >> "$1"; echo {word} > "$0"; exit {status}'
        step = ("bash", "-c", script, result, count, "--num-jobs", jobs)
        tones.command("once", "--needs", source, "--makes", result, "--", *step)
        return len(count.read_text())

    source.write_text("1")
    assert (runs(), runs(), runs(jobs=8), runs("b")) == (1, 1, 1, 2)
    source.write_text("2")
    assert runs("b") == 3
    result.unlink()
    assert runs("b") == 4
    with pytest.raises(SystemExit, match="3"):
        runs("half done", status=3)
    assert runs("b") == 6


def test_recipes_hold_no_links_path_edits_or_imports_of_each_other():
    scripts = [
        path for path in EGS.glob("*/TTS/*/**/*") if path.suffix in (".py", ".sh") and "download" not in path.parts
    ]
    assert len(scripts) > 20
    for path in scripts:
        assert not path.is_symlink()
        assert not any(
            word in path.read_text("utf-8") for word in ("sys.path", "from train ", "import egs", "from egs")
        )
