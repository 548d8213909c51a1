"""What tts-core export-onnx refuses."""

from pathlib import Path

import onnx
import pytest

from tests.checkpoint.parts import refusal
from tests.onnx_export.voices import Exported, tiny_bundle
from tts_core.checkpoint.bundle import write_bundle
from tts_core.onnx_export import export

RELEASED = Path(__file__).parents[1] / "released/format_1/bundles"


@pytest.mark.parametrize(
    ("name", "args", "reason"),
    [
        ("f5_padded", (), "--conditioning aligned"),
        ("tacotron", (), "of kind tacotron"),
        ("token_f5", (), "of kind token_f5"),
        ("llm_f5", (), "of kind llm_f5"),
        ("vocos", (), "of kind vocoder"),
        ("f5_aligned", ("--vocoder", "griffin-lim"), "--vocoder mel-fit"),
        ("f5_aligned", ("--solver", "rk4"), "128 evaluations"),
        ("f5_aligned", ("--vocoder", "mel-fit", "--prompt-text", "bad"), "--prompt-audio"),
        ("f5_aligned", ("--output", "voice.bin"), "ends in .onnx"),
    ],
)
def test_what_cannot_be_exported_is_refused_with_the_reason(name, args, reason, tmp_path, capsys):
    assert reason in refusal(capsys, "export-onnx", "--model", RELEASED / name, "--output", tmp_path / "a.onnx", *args)
    assert not list(tmp_path.iterdir())


def test_a_front_end_that_the_runtimes_lack_is_refused(tmp_path, capsys):
    write_bundle(tmp_path, tiny_bundle("byte", pitch=False))
    assert "front end is byte" in refusal(capsys, "export-onnx", "--model", tmp_path, "--output", tmp_path / "a.onnx")


def test_the_bundles_own_tokens_are_not_overwritten(tmp_path, capsys):
    write_bundle(tmp_path, tiny_bundle(pitch=False))
    before = (tmp_path / "tokens.txt").read_bytes()
    assert "its own folder" in refusal(capsys, "export-onnx", "--model", tmp_path, "--output", tmp_path / "a.onnx")
    assert (tmp_path / "tokens.txt").read_bytes() == before


def test_a_graph_that_differs_from_pytorch_is_not_written(tmp_path_factory, tmp_path, capsys, monkeypatch):
    folder = Exported.shared(tmp_path_factory, "espeak").folder
    monkeypatch.setattr(export, "voice_graph", lambda *_: onnx.load(folder / "voice.onnx"))  # it has other settings
    message = refusal(capsys, "export-onnx", "--model", folder / "bundle", "--output", tmp_path / "a.onnx")
    assert "differs from PyTorch's" in message and not list(tmp_path.iterdir())
