"""Running a recipe's real scripts."""

import atexit
import functools
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.ranks import PROCESSES
from tests.recipes import warm_python
from tts_core.cli.main import main

EGS = Path(__file__).parents[2] / "egs"
_BIN = Path(sys.executable).parent


def copy_of(recipe, folder):
    """`recipe` is CORPUS/MODEL."""
    main(["new", recipe, str(folder)])
    return folder


def call(folder, *command, status=0):
    """The command's output. `python` and `tts-core` are forks of warm_python.py, and offline."""
    path = f"{_warm_bin()}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@functools.cache
def _warm_bin():
    folder = Path(tempfile.mkdtemp())  # not under tmp_path, since a socket's path must be short
    atexit.register(shutil.rmtree, folder)
    with socket.create_server(str(folder / "socket"), family=socket.AF_UNIX) as listener:
        server = PROCESSES.Process(target=warm_python.serve, args=(listener,))
        server.start()
    atexit.register(server.kill)
    ask = [sys.executable, "-IS", warm_python.__file__, str(folder / "socket")]
    for name, script in {"python": [], "tts-core": [str(_BIN / "tts-core")]}.items():
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([*ask, *script])} "$@"\n')
        (folder / name).chmod(0o755)
    return folder
