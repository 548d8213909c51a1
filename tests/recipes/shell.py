"""Running a recipe's real scripts."""

import atexit
import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tts_core.cli.main import main

EGS = Path(__file__).parents[2] / "egs"
_BIN = Path(sys.executable).parent
_OFFLINE = {"HF_HUB_OFFLINE": "1"}


def copy_of(recipe, folder):
    """`recipe` is CORPUS/MODEL."""
    main(["new", recipe, str(folder)])
    return folder


def call(folder, *command, status=0):
    """The command's output. `python` and `tts-core` are forks of warm_python.py, and offline."""
    env = _environment(_warm_bin()) | _OFFLINE
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def _environment(first):
    return os.environ | {"PATH": f"{first}{os.pathsep}{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}


@functools.cache
def _warm_bin():
    folder = Path(tempfile.mkdtemp())  # not under tmp_path, since a socket's path must be short
    atexit.register(shutil.rmtree, folder)
    warm = [str(Path(__file__).with_name("warm_python.py")), str(folder / "socket")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen([sys.executable, "-P", *warm], env=_environment(_BIN) | _OFFLINE, **pipes)
    atexit.register(server.communicate)
    assert server.stdout.readline() == b"ready\n"
    for name, script in {"python": [], "tts-core": [str(_BIN / "tts-core")]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", *warm, *script])} "$@"\n')
        (folder / name).chmod(0o755)
    return folder
