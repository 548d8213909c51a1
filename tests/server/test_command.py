import asyncio
import json
import re
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
from wyoming.client import AsyncClient
from wyoming.tts import SynthesizeChunk, SynthesizeStart, SynthesizeStop

from tests.checkpoint.parts import refusal
from tests.server.serving import TEXT, arguments, assert_says, expected, serving
from tests.server.test_wyoming_api import events_until, pcm_of
from tests.tiny_voice import bundle
from tts_core.server.voices import _named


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
        (["--port", 70000], "from 0 to 65535"),
    ],
)
def test_what_cannot_be_served_is_refused_at_the_start(capsys, args, message):
    assert message in refusal(capsys, "serve", *args)


def test_a_port_in_use_is_named(server, capsys):
    port = server.listeners["http"].getsockname()[1]
    assert f"port {port} (Address already in use" in refusal(capsys, "serve", *arguments("--port", port))


def test_the_key_may_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TTS_CORE_API_KEY", "secret")
    with serving() as server:
        for key, status in (("other", 401), ("secret", 200)):
            connection = HTTPConnection(*server.listeners["http"].getsockname())
            connection.request("GET", "/v1/models", headers={"authorization": f"Bearer {key}"})
            assert connection.getresponse().status == status


def test_a_voice_is_named_after_its_folder_or_its_recipe():
    models = ["anna=exp/export", "/egs/custom/f5_tts/exp/export/", "someone/voice", "runs/lr=1", str(bundle("vocos"))]
    assert list(_named(models)) == ["anna", "f5_tts", "voice", "lr=1", "vocos"]
