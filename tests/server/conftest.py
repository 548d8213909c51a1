import pytest

from tests.server.serving import Gate, serving
from tts_core.speaking import pipeline


@pytest.fixture(scope="package")
def server():
    """Of one voice, with small limits."""
    with serving(
        "--max-text-chars",
        300,
        "--max-requests",
        2,
        "--allow-host",
        "TTS.example",
        "--allow-origin",
        "https://App.example/",
    ) as running:
        yield running


@pytest.fixture(scope="package")
def locked_server():
    """Of every kind of model that needs no prompt, behind the key `secret`."""
    with serving("--api-key", "secret", "--wyoming-host", "127.0.0.1", models=("voice", "tacotron")) as running:
        yield running


@pytest.fixture
def gate(monkeypatch):
    gate = Gate(pipeline.run_seeded)
    monkeypatch.setattr(pipeline, "run_seeded", gate)
    yield gate
    gate.open()
