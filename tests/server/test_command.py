import asyncio
import json
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
import torch
from wyoming.client import AsyncClient
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStop

from tests.checkpoint.parts import refusal
from tests.server.serving import TEXT, arguments, assert_says, expected, serving
from tests.server.test_wyoming_api import events_until, pcm_of
from tests.tiny_voice import bundle
from tts_core.runtime.compiling import wants_compiling
from tts_core.server import running
from tts_core.server.voices import _named


@pytest.fixture
def hosts(monkeypatch):
    """The addresses that the server asks for. It gets loopback in their place."""
    asked, listen = [], running.listen
    monkeypatch.setattr(running, "listen", lambda host, *rest: asked.append(host) or listen("127.0.0.1", *rest))
    return asked


def test_sigterm_lets_the_requests_of_both_protocols_finish():
    """Each request is held open by its client until the server has begun to stop."""

    async def talk(http_port, wyoming_port):
        body, http = json.dumps({"input": TEXT, "response_format": "pcm"}).encode(), HTTPConnection(host, http_port)
        http.request("POST", "/v1/audio/speech", body[:5], {"content-length": len(body)})
        with socket.create_connection((host, wyoming_port)) as idle:
            async with AsyncClient.from_uri(f"tcp://{host}:{wyoming_port}") as client:
                for request in (SynthesizeStart(), SynthesizeChunk(TEXT)):
                    await client.write_event(request.event())
                events = await events_until(client, "audio-start")
                process.terminate()
                assert idle.recv(1) == b""
                for port in (http_port, wyoming_port):
                    with pytest.raises(ConnectionRefusedError):
                        socket.create_connection((host, port))
                http.send(body[5:])
                await client.write_event(SynthesizeStop().event())
                return http.getresponse().read(), pcm_of(events + await events_until(client, "synthesize-stopped"))

    command = [sys.executable, "-c", "from tts_core.cli.main import main; main()", "serve", *arguments()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            (host, http_port), (_, wyoming_port) = re.findall(r"//(\S+):(\d+)", process.stdout.readline())
            assert host == "127.0.0.1"
            for pcm in asyncio.run(talk(int(http_port), int(wyoming_port))):
                assert_says(pcm, expected())
            assert process.wait(120) == 0 and "Traceback" not in process.stderr.read()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (arguments(models=["vocos"]), "speaks no text"),
        (arguments(models=["token_f5"]), "speaks no text"),
        (arguments(models=["f5_padded"]), "f5_padded cannot speak: this model needs a voice to follow"),
        (arguments(models=["tacotron", "tacotron"]), "give --model NAME=BUNDLE"),
        (arguments("--language", "None", models=["tacotron"]), "give --language"),
        (["--api-key", ""], "--api-key is empty"),
        (["--api-key", " "], "--api-key is empty"),
        (["--host", "0.0.0.0"], "give --api-key, or --allow-keyless"),
        (["--api-key", "k", "--wyoming-port", 0], "Wyoming has no keys"),
        (["--wyoming-host", "127.0.0.1"], "needs --wyoming-port"),
        (["--allow-origin", "app.example"], "give a scheme and a host"),
        (["--compile", True], "never compiles"),
        (["--port", 70000], "from 0 to 65535"),
    ],
)
def test_what_cannot_be_served_is_refused_at_the_start(capsys, hosts, args, message):
    assert message in refusal(capsys, "serve", *args)


def test_a_port_in_use_is_named(server, capsys):
    port = server.listeners["http"].getsockname()[1]
    assert f"port {port} (Address already in use" in refusal(capsys, "serve", *arguments("--port", port))


def test_the_key_may_come_from_the_environment(monkeypatch, capsys, caplog):
    monkeypatch.setenv("TTS_CORE_API_KEY", "secret")
    with serving("--wyoming-host", "127.0.0.1") as server:
        assert "Wyoming has no keys" in caplog.text
        for key, status in (("other", 401), ("secret", 200)):
            connection = HTTPConnection(*server.listeners["http"].getsockname())
            connection.request("GET", "/v1/models", headers={"authorization": f"Bearer {key}"})
            assert connection.getresponse().status == status
    monkeypatch.setenv("TTS_CORE_API_KEY", "")
    assert "TTS_CORE_API_KEY is empty" in refusal(capsys, "serve", *arguments())


@pytest.mark.parametrize(
    ("args", "asked", "status"),
    [
        (("--wyoming-host", "0.0.0.0"), ["127.0.0.1", "0.0.0.0"], 403),
        (("--host", "0.0.0.0", "--allow-keyless", True), ["0.0.0.0", "127.0.0.1"], 200),
    ],
)
def test_opening_one_protocol_leaves_the_other_closed(hosts, args, asked, status):
    with serving(*args) as server:
        connection = HTTPConnection(*server.listeners["http"].getsockname())
        connection.request("GET", "/health", headers={"host": "box.example"})
        assert (hosts, connection.getresponse().status) == (asked, status)


def test_nothing_is_compiled_even_where_that_is_the_default(monkeypatch):
    as_on_gpu = lambda flag, _: wants_compiling(flag, torch.device("cuda"))  # noqa: E731
    monkeypatch.setattr("tts_core.synthesizers.f5.synthesizer.wants_compiling", as_on_gpu)
    with serving() as server:
        assert server.service.voices.find(None).pipeline.model.model.tuned is None


def test_a_second_ctrl_c_ends_the_server_at_once_and_quietly():
    command = [sys.executable, "-c", "from tts_core.cli.main import main; main()", "serve", *arguments()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            (host, port), _ = re.findall(r"//(\S+):(\d+)", process.stdout.readline())
            http = HTTPConnection(host, int(port))
            http.request("POST", "/v1/audio/speech", b"{", {"content-length": 10, "expect": "100-continue"})
            assert b"100 Continue" in http.sock.recv(100)
            process.send_signal(signal.SIGINT)
            assert any("Stopping" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130 and not process.stderr.read()
        finally:
            process.kill()


def test_a_voice_is_named_after_its_folder_or_its_recipe():
    models = ["anna=exp/export", "/egs/custom/f5_tts/exp/export/", "someone/voice", "runs/lr=1", str(bundle("vocos"))]
    assert list(_named(models)) == ["anna", "f5_tts", "voice", "lr=1", "vocos"]
