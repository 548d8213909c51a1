"""Upstream packages as oracles. tools/test.sh installs them apart, since their pins conflict with ours."""

from functools import partial

import pytest

from tools.benchmarks import peers

PEERS = peers.PEERS


def _module(package, module):
    if not peers.are_installed():
        pytest.skip("the upstream packages are not installed: run tools/test.sh")
    return peers.peer_module(package, module)


# Each gives a module of its PyPI package: f5_tts("model.cfm").
f5_tts, speechtokenizer, vocos = (partial(_module, package) for package in ("f5_tts", "speechtokenizer", "vocos"))
