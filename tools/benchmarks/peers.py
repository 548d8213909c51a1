"""The upstream packages of peers.txt, which live in a folder of their own inside the environment."""

import importlib
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

from tts_core.base.errors import UserError

PEERS = Path(sys.prefix) / "peers"
PINS = Path(__file__).with_name("peers.txt")
# Each package imports one module that its models don't use, and that needs yet more libraries.
_UNUSED = {
    "f5_tts": "f5_tts.model.trainer",
    "speechtokenizer": "speechtokenizer.trainer.trainer",
    "vocos": "encodec",
}


def are_installed() -> bool:
    """Returns whether every upstream package is in the peers folder, or elsewhere on Python's path."""
    return all((PEERS / package).is_dir() or find_spec(package) for package in _UNUSED)


def install() -> None:
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade", f"--target={PEERS}", f"-r{PINS}"]
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise UserError(f"pip could not install {PINS} into {PEERS}: see its message above")


def peer_module(package: str, module: str) -> ModuleType:
    """Imports a module of an upstream package, as in `peer_module("f5_tts", "model.cfm")`."""
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
    sys.modules.setdefault(_UNUSED[package], MagicMock())
    return importlib.import_module(f"{package}.{module}")
