"""Which pages may use the server. The foreign names are only the values of headers."""

import json
from http.client import HTTPConnection

import pytest

ALLOWED = "https://app.example"
PREFLIGHT = {"access-control-request-method": "POST", "access-control-request-headers": "authorization,x-stainless-os"}


def send(server, headers, method="POST", body='{"input": "..."}'):
    connection = HTTPConnection(*server.listeners["http"].getsockname())
    connection.request(method, "/v1/audio/speech", body, {"content-type": "text/plain", **headers})
    return connection.getresponse()


@pytest.mark.parametrize(
    ("headers", "flag"),
    [
        ({"origin": "https://other.example"}, "--allow-origin"),
        ({"origin": "null"}, "--allow-origin"),
        ({"origin": "http://localhost:1", "host": "localhost:2", "sec-fetch-site": "same-site"}, "--allow-origin"),
        ({"host": "other.example", "origin": "http://other.example", "sec-fetch-site": "same-origin"}, "--allow-host"),
        ({"host": "localhost.other.example:8000"}, "--allow-host"),
        ({"host": "["}, "--allow-host"),
    ],
)
def test_another_site_is_refused_and_logged(server, headers, flag, caplog):
    for response in (send(server, headers), send(server, headers | PREFLIGHT, "OPTIONS")):
        assert response.status == 403 and flag in json.load(response)["error"]["message"]
        assert not response.getheader("access-control-allow-origin")
    assert caplog.text.count(flag) == 2


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "localhost:9", "origin": "http://localhost:9"},
        {"host": "[::1]:8000"},
        {"host": "tts.example", "origin": "https://tts.example"},
        {"origin": "https://proxy.example", "sec-fetch-site": "same-origin"},
    ],
)
def test_the_servers_own_names_and_page_are_answered(server, headers):
    assert send(server, headers).status == 200


def test_a_named_origin_gets_its_preflight_and_can_read_speech_and_errors(server):
    origin = {"origin": ALLOWED}
    responses = send(server, origin | PREFLIGHT, "OPTIONS"), send(server, origin), send(server, origin, body="{}")
    assert [each.status for each in responses] == [200, 200, 400]
    assert {each.getheader("access-control-allow-origin") for each in responses} == {ALLOWED}
    assert "authorization" in responses[0].getheader("access-control-allow-headers")
