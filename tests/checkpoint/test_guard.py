from dataclasses import replace

import pytest

from tests.checkpoint.parts import refusal, tiny_bundle
from tts_core.checkpoint.bundle import write_bundle
from tts_core.checkpoint.guard import check_not_in_a_bundle


@pytest.mark.parametrize("output", ["b/prompt.wav", "link/prompt.wav", "b/flow/../flow/prompt.wav"])
@pytest.mark.parametrize("command", ["synthesize", "edit --audio a.wav --new-text b"])
def test_no_output_replaces_a_file_of_a_bundle(tmp_path, monkeypatch, capsys, command, output):
    monkeypatch.chdir(tmp_path)
    bundle, files = tiny_bundle(), dict.fromkeys(["prompt.wav", "flow/prompt.wav"], b"voice")
    write_bundle(tmp_path / "b", replace(bundle, blueprint=replace(bundle.blueprint, files=files)))
    (tmp_path / "link").symlink_to("b")
    assert "a file of the bundle" in refusal(
        capsys, *command.split(), "--model", "b", "--text", "a", "--output", output
    )
    (tmp_path / "b/mine.wav").write_text("an earlier output")
    check_not_in_a_bundle(tmp_path / "b/mine.wav", "--output")


def test_training_a_vocoder_does_not_replace_the_one_inside_a_voice(tmp_path, capsys):
    bundle, files = tiny_bundle(), {"vocoder/config.json": b"{}"}
    write_bundle(tmp_path, replace(bundle, blueprint=replace(bundle.blueprint, files=files)))
    flags = ("--manifest-dir", tmp_path, "--output-dir", tmp_path / "vocoder")
    assert "a file of the bundle" in refusal(capsys, "train-vocoder", *flags)
