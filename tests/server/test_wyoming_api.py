import asyncio
import json

import pytest
from wyoming.audio import AudioChunk
from wyoming.client import AsyncClient
from wyoming.event import Event, async_read_event
from wyoming.info import Describe, Info
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from tests.server.serving import TEXT, assert_says, expected, wait_until


async def events_until(client, *last):
    events = [await client.read_event()]
    while events[-1].type not in (*last, "error"):
        events.append(await client.read_event())
    return events


def ask(server, *requests, until="audio-stop"):
    async def talk():
        async with AsyncClient.from_uri(server.url("tcp")) as client:
            for request in requests:
                await client.write_event(request if isinstance(request, Event) else request.event())
            return await events_until(client, until)

    return asyncio.run(talk())


def pcm_of(events):
    chunks = [AudioChunk.from_event(event) for event in events if event.type == "audio-chunk"]
    assert {(chunk.rate, chunk.width, chunk.channels) for chunk in chunks} == {(24000, 2, 1)}
    return b"".join(chunk.audio for chunk in chunks)


def test_the_voices_are_described_and_chosen(locked_server):
    [program] = Info.from_event(*ask(locked_server, Describe(), until="info")).tts
    assert program.installed and program.supports_synthesize_streaming
    assert [(voice.name, voice.languages) for voice in program.voices[::3]] == [
        ("voice", ["en"]),
        ("tacotron/bob", ["en"]),
    ]
    assert [speaker.name for speaker in program.voices[1].speakers] == ["ann", "bob"]
    for name, speaker in (("tacotron/bob", None), ("tacotron", "bob"), ("tacotron/ann", "bob")):
        voice = SynthesizeVoice(name, speaker=speaker)
        events = ask(locked_server, Synthesize("bad.", voice))
        assert_says(pcm_of(events), expected("bad.", "tacotron", speaker="bob"))
    assert_says(pcm_of(ask(locked_server, Synthesize(TEXT, SynthesizeVoice(language="en_GB")))), expected())
    for voice in (SynthesizeVoice("eve"), SynthesizeVoice("voice", speaker="bob")):
        [error] = ask(locked_server, Synthesize(TEXT, voice))
        assert error.data["code"] == "voice_not_found"


@pytest.mark.parametrize("text", [TEXT, '<speak>bad. <break time="1s"/> cab. dab.</speak>'])
def test_a_text_is_spoken(server, text):
    events = ask(server, Event("unknown"), Synthesize(text))
    assert [event.type for event in events if event.type != "audio-chunk"] == ["audio-start", "audio-stop"]
    assert_says(pcm_of(events), expected(text))


def test_streamed_text_is_spoken_as_it_arrives_and_only_once(server):
    async def talk():
        async with AsyncClient.from_uri(server.url("tcp")) as client:
            for request in (SynthesizeStart(), SynthesizeChunk(TEXT[:5]), SynthesizeChunk(TEXT[5:14])):
                await client.write_event(request.event())
            early = await events_until(client, "audio-chunk")
            for request in (SynthesizeChunk(TEXT[14:]), Synthesize(TEXT), SynthesizeStop(), Describe()):
                await client.write_event(request.event())
            return early + await events_until(client, "info")

    events = asyncio.run(talk())
    others = [event.type for event in events if event.type != "audio-chunk"]
    assert others == ["audio-start", "audio-stop", "synthesize-stopped", "info"]
    assert_says(pcm_of(events), expected())


@pytest.mark.parametrize(
    ("requests", "code"),
    [
        ([Synthesize("<speak>bad")], "invalid_value"),
        ([Synthesize("a" * 301)], "text_too_long"),
        ([SynthesizeStart(), *[SynthesizeChunk("a" * 200)] * 2], "text_too_long"),
        ([Event("synthesize")], "invalid_event"),
        ([Event("synthesize", {"text": 5})], "invalid_event"),
        ([Event("synthesize", {"text": "bad", "voice": {"name": ["a"]}})], "invalid_event"),
    ],
)
def test_a_bad_request_gets_an_error(server, requests, code, caplog):
    [error] = ask(server, *requests)
    assert error.type == "error" and error.data["code"] == code and error.data["text"] in caplog.text


def test_what_cannot_be_said_does_not_silence_the_rest(server, caplog):
    chunks = map(SynthesizeChunk, ["bad cab. dab a ʔ", "ʔ cab. ", "👍 add."])
    assert_says(pcm_of(ask(server, SynthesizeStart(), *chunks, SynthesizeStop())), expected())
    assert "cannot read: ʔʔ" in caplog.text
    for requests in ([Synthesize("👍")], [SynthesizeStart(), SynthesizeChunk("👍"), SynthesizeStop()]):
        assert pcm_of(ask(server, *requests)) == bytes(12_000)


@pytest.mark.parametrize("field", ["data_length", "payload_length"])
def test_a_huge_event_is_refused_by_its_header(server, field):
    async def talk():
        reader, writer = await asyncio.open_connection(*server.listeners["tcp"].getsockname())
        writer.write(json.dumps({"type": "synthesize", field: 10**12}).encode() + b"\n")
        return await async_read_event(reader), await reader.read()

    error, rest = asyncio.run(talk())
    assert error.data["code"] == "request_too_large" and rest == b""


def test_a_client_that_hangs_up_stops_its_work(server, gate):
    gate.allow(1)
    ask(server, Synthesize("bad cab. " * 20), until="audio-chunk")
    gate.open()
    wait_until(lambda: server.service.num_requests == 0)
    assert len(gate.texts) <= 3
