"""Upstream packages as oracles. tools/test.sh installs them apart, since their pins conflict with ours."""

import importlib
import sys
import types
from pathlib import Path

import pytest

PEERS = Path(sys.prefix) / "peers"


def _import(package, module):
    if not (PEERS / package).is_dir():
        pytest.skip("the upstream packages are not installed: run tools/test.sh")
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
    return importlib.import_module(f"{package}.{module}")


def f5_tts(module):
    """A module of the PyPI f5-tts package, such as "model.cfm"."""
    # The package imports its trainer, and with it libraries that its models don't need.
    sys.modules.setdefault("f5_tts.model.trainer", types.SimpleNamespace(Trainer=None))
    return _import("f5_tts", module)


def vocos(module):
    """A module of the PyPI vocos package, such as "pretrained"."""
    sys.modules.setdefault("encodec", types.SimpleNamespace(EncodecModel=None))  # its mel models don't use it
    return _import("vocos", module)


def speechtokenizer(module):
    """A module of the PyPI speechtokenizer package, such as "model"."""
    sys.modules.setdefault("speechtokenizer.trainer.trainer", types.SimpleNamespace(SpeechTokenizerTrainer=None))
    return _import("speechtokenizer", module)
