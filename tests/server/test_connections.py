"""Clients that stall, and too many of them."""

import json
import socket
from contextlib import ExitStack, suppress

import pytest
from wyoming.info import Describe

from tests.server.serving import assert_says, expected, wait_until
from tests.server.test_openai_api import post, speak
from tests.server.test_wyoming_api import ask
from tts_core.server import connections, wyoming_api

HEALTH = b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n"
START = b'{"type": "synthesize-start"}\n'


@pytest.fixture
def impatient(monkeypatch):
    for module in (connections, wyoming_api):
        monkeypatch.setattr(module, "CLIENT_TIMEOUT_S", 0.1)


def connect(server, scheme, sent):
    client = socket.create_connection(server.listeners[scheme].getsockname(), timeout=30)
    client.sendall(sent)
    return client


def read_until_closed(client):
    with suppress(ConnectionResetError):
        while client.recv(4096):
            pass


@pytest.mark.parametrize(
    ("scheme", "sent"),
    [("http", b""), ("http", HEALTH[:30]), ("tcp", b""), ("tcp", START[:9]), ("tcp", START)],
)
def test_a_client_that_stalls_is_dropped(server, impatient, scheme, sent, caplog):
    with connect(server, scheme, sent) as client:
        read_until_closed(client)
    assert "waiting" in caplog.text


def test_a_header_that_trickles_in_has_the_same_limit(server, impatient):
    def is_closed():
        try:
            client.sendall(b"a")
        except ConnectionError:
            return True

    with connect(server, "http", HEALTH + HEALTH[:-2]) as client:
        wait_until(is_closed)


def test_a_client_that_reads_nothing_is_dropped_but_not_one_that_waits_for_speech(server, impatient, gate, caplog):
    text = '<speak>bad. <break time="60s"/> cab. <break time="60s"/> dab.</speak>'
    client = post(server, json.dumps({"input": text, "response_format": "pcm", "sample_rate": 48000}))
    wait_until(lambda: gate.texts)
    with connect(server, "http", b"") as later:
        read_until_closed(later)
    assert server.service.num_requests == 1
    gate.open()
    wait_until(lambda: server.service.num_requests == 0)
    assert caplog.text.count("kept it waiting") >= 2
    client.close()


@pytest.mark.parametrize(("scheme", "sent"), [("http", HEALTH[:30]), ("tcp", START)])
def test_idle_connections_are_limited_and_keep_nobody_out(server, scheme, sent):
    with ExitStack() as stack:
        count = server.service.flags.max_connections + 1
        first, *_ = [stack.enter_context(connect(server, scheme, sent)) for _ in range(count)]
        read_until_closed(first)
        assert_says(speak(server).content, expected())
        assert ask(server, Describe(), until="info")[0].type == "info"


def test_a_line_that_is_no_event_is_refused_and_logged(server, caplog):
    with connect(server, "tcp", HEALTH) as client:
        read_until_closed(client)
    assert "invalid_event" in caplog.text
