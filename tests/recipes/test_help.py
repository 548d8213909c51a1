"""Every --help, in one fresh Python."""

import subprocess
import sys

from tests.recipes.shell import EGS
from tts_core.cli.main import COMMANDS

SHOW_ALL = """
import contextlib, runpy, sys
from tts_core.cli.main import COMMANDS, main

for name in [*COMMANDS, *sys.argv[1:]]:
    sys.argv = [name, "--help"]
    try:
        main(sys.argv) if name in COMMANDS else runpy.run_path(name, run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, name
    assert not {"torch", "lhotse", "transformers"} & set(sys.modules), name
"""


def test_help_shows_defaults_and_waits_for_no_heavy_import():
    scripts = list(EGS.glob("*/TTS/*/*.py"))
    done = subprocess.run([sys.executable, "-c", SHOW_ALL, *scripts], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    pages = done.stdout.split("usage: ")[1:]
    assert len(pages) == len(COMMANDS) + len(scripts)
    assert all("(default:" in page for page in pages[len(COMMANDS) :])
