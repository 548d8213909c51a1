"""A step is redone when the code that makes it changes."""

import sys

from tests import tones
from tts_core.base import sources


def test_the_digest_follows_imports_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PACKAGE", tmp_path)
    files = {
        "cli/step.py": "def run():\n    from tts_core.data import (\n        mels,\n    )\n",
        "data/mels.py": "from tts_core.audio.mel import log_mel\nimport tts_core.cli.step\n",
        "audio/mel.py": "",
        "audio/other.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in files:
        before = sources.code_digest([tmp_path / "cli/step.py"])
        (tmp_path / name).write_text(files[name] + "x = 1\n")
        assert (sources.code_digest([tmp_path / "cli/step.py"]) == before) == (name == "audio/other.py")


def test_once_notices_a_scripts_helper_and_a_file_in_a_subfolder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "step.py").write_text("import helper\nopen('made', 'a').write('x')\n")
    (tmp_path / "sounds/digits").mkdir(parents=True)

    def runs(code, sound):
        (tmp_path / "helper.py").write_text(code)
        (tmp_path / "sounds/digits/1.wav").write_text(sound)
        tones.command("once", "--needs", "sounds", "--makes", "made", "--", sys.executable, "step.py")
        return len((tmp_path / "made").read_text())

    assert (runs("", "a"), runs("", "a"), runs("x = 1", "a"), runs("x = 1", "b")) == (1, 1, 2, 3)
