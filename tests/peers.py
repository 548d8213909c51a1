"""Upstream packages as oracles. tools/test.sh installs them apart, since their pins conflict with ours."""

import importlib
import sys
import types
from pathlib import Path

import pytest

PEERS = Path(sys.prefix) / "peers"


def f5_tts(module):
    """A module of the PyPI f5-tts package, such as "model.cfm"."""
    if not PEERS.is_dir():
        pytest.skip("the upstream packages are not installed: run tools/test.sh")
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
        # The package imports its trainer, and with it libraries that its models don't need.
        sys.modules["f5_tts.model.trainer"] = types.SimpleNamespace(Trainer=None)
    return importlib.import_module(f"f5_tts.{module}")


def vocos(module):
    """A module of the PyPI vocos package, such as "pretrained"."""
    if not (PEERS / "vocos").is_dir():
        pytest.skip("the upstream packages are not installed: run tools/test.sh")
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
    sys.modules.setdefault("encodec", types.SimpleNamespace(EncodecModel=None))  # its mel models don't use it
    return importlib.import_module(f"vocos.{module}")


def speechtokenizer(module):
    """A module of the PyPI speechtokenizer package, such as "model"."""
    if not (PEERS / "speechtokenizer").is_dir():
        pytest.skip("the upstream packages are not installed: run tools/test.sh")
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
    sys.modules.setdefault("speechtokenizer.trainer.trainer", types.SimpleNamespace(SpeechTokenizerTrainer=None))
    return importlib.import_module(f"speechtokenizer.{module}")
