"""That the comparison with Piper's voice still runs. No speed is checked here."""

import json

from tests.onnx_export.voices import Exported
from tools.benchmarks import voice as benchmark


def test_the_rows_are_printed_and_written(tmp_path_factory, tmp_path, capsys):
    folder, sentences = Exported.shared(tmp_path_factory, "espeak").folder, tmp_path / "sentences.txt"
    sentences.write_text("Rain?\n")
    onnx, output = folder / "voice.onnx", tmp_path / "rows.json"
    benchmark.main(benchmark.Flags(str(folder / "bundle"), onnx, sentences, quality=False, json=output))
    rows, table = json.loads(output.read_text()), capsys.readouterr().out
    assert rows.pop("ONNX file, MB")["ours, in Piper"] == onnx.stat().st_size / 1e6
    assert len(rows) == 4 and all(f"| {name} | {row['ours, in Piper']:.3g} |" in table for name, row in rows.items())
