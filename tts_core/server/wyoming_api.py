"""The Wyoming protocol, by which Home Assistant asks for speech."""

import asyncio
import math
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, cast

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Eventable, async_read_event, async_write_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice, TtsVoiceSpeaker
from wyoming.ping import Ping, Pong
from wyoming.tts import (
    Synthesize,
    SynthesizeChunk,
    SynthesizeStart,
    SynthesizeStop,
    SynthesizeStopped,
    SynthesizeVoice,
)

from tts_core.audio.writing import FORMATS
from tts_core.infer.request import Result
from tts_core.server.config import BACKLOG, CLIENT_TIMEOUT_S, SAMPLE_RATE, SHUTDOWN_TIMEOUT_S
from tts_core.server.connections import make_room
from tts_core.server.encoding import encode
from tts_core.server.errors import Refusal, reported
from tts_core.server.service import Service
from tts_core.server.utterance import Utterance

_AUDIO = {"rate": SAMPLE_RATE, "width": 2, "channels": 1}
_CHUNK_BYTES = 4096
_REQUESTS: dict[str, Any] = {
    "describe": Describe,
    "ping": Ping,
    "synthesize": Synthesize,
    "synthesize-start": SynthesizeStart,
    "synthesize-chunk": SynthesizeChunk,
    "synthesize-stop": SynthesizeStop,
}


class WyomingServer:
    """The library's own server can neither limit the size of an event, nor let requests finish when it stops."""

    def __init__(self, service: Service, listener: socket.socket) -> None:
        self._service, self._listener = service, listener
        self._connections: dict[_Connection, asyncio.Task[None]] = {}

    async def start(self) -> None:
        limit = self._service.flags.max_body_bytes
        self._server = await asyncio.start_server(self._accept, sock=self._listener, limit=limit, backlog=BACKLOG)

    async def stop(self) -> None:
        """Closes the idle connections, and waits for the others to finish their requests."""
        self._server.close()
        for connection, task in self._connections.items():
            connection.is_last_request = True
            if not connection.is_busy:
                task.cancel()
        if self._connections:
            await asyncio.wait(self._connections.values(), timeout=SHUTDOWN_TIMEOUT_S)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = _Connection(self._service, reader, writer)
        self._connections[connection] = task = asyncio.create_task(connection.serve())
        task.add_done_callback(lambda _: self._connections.pop(connection))
        make_room(self._connections, self._service.flags.max_connections)


class _Connection:
    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._writer = service, writer
        self._reader = cast(asyncio.StreamReader, _LimitedReader(reader, service.flags.max_body_bytes))
        self.is_busy = self.is_last_request = self._has_audio = False
        self.waiting_since = time.monotonic()

    def drop(self) -> None:
        self.waiting_since = math.inf
        self._writer.transport.abort()

    async def serve(self) -> None:
        """Answers requests until the client leaves. After an error it hangs up, since some clients would wait on."""
        try:
            while not self.is_last_request and (request := await self._read()):
                self.is_busy = True
                await self._answer(request)
                self.is_busy = False
        except ConnectionError:
            pass
        except Exception as error:
            refusal = reported(error, "Wyoming")
            with suppress(OSError):
                await self._write(Error(str(refusal), refusal.code))
        finally:
            self._writer.close()
            try:
                with suppress(OSError):
                    await asyncio.wait_for(self._writer.wait_closed(), CLIENT_TIMEOUT_S)
            finally:
                self._writer.transport.abort()

    async def _answer(self, request: Eventable) -> None:
        if isinstance(request, Describe):
            await self._write(_info(self._service))
        elif isinstance(request, Ping):
            await self._write(Pong(request.text))
        elif isinstance(request, Synthesize | SynthesizeStart):
            self._service.check_room()
            utterance, self._has_audio = self._utterance(request.voice), False
            if isinstance(request, Synthesize):
                self._service.check_length(len(request.text))
                await self._send_audio(utterance.feed(request.text, is_last=True))
                await self._write(AudioStop())
            else:
                await self._speak_as_text_arrives(utterance)

    async def _speak_as_text_arrives(self, utterance: Utterance) -> None:
        num_chars = 0
        while not isinstance(request := await self._read(), SynthesizeStop):
            if request is None:
                raise ConnectionResetError
            if isinstance(request, SynthesizeChunk):  # the whole text follows in a Synthesize, for older servers
                num_chars += len(request.text)
                self._service.check_length(num_chars)
                await self._send_audio(utterance.feed(request.text))
        await self._send_audio(utterance.feed("", is_last=True))
        await self._write(AudioStop())
        await self._write(SynthesizeStopped())

    def _utterance(self, asked: SynthesizeVoice | None) -> Utterance:
        voices, asked = self._service.voices, asked or SynthesizeVoice()
        voice = voices.find(asked.name) if asked.name else voices.first_in(asked.language)
        if asked.speaker:
            voice = voices.find(asked.speaker, voice.name if asked.name or asked.language else None)
        return self._service.utterance(voice)

    async def _send_audio(self, pieces: Iterable[Result]) -> None:
        self.waiting_since = math.inf
        try:
            with self._service.counted():
                async for audio in self._service.in_turns(encode(pieces, FORMATS["pcm"], SAMPLE_RATE)):
                    if audio and not self._has_audio:
                        self._has_audio = True
                        await self._write(AudioStart(**_AUDIO))
                    for first in range(0, len(audio), _CHUNK_BYTES):
                        await self._write(AudioChunk(**_AUDIO, audio=audio[first : first + _CHUNK_BYTES]))
        finally:
            self.waiting_since = time.monotonic()

    async def _read(self) -> Eventable | None:
        """Returns the next event that is meant for a speech server, or None when the client has left."""
        try:
            async with asyncio.timeout(CLIENT_TIMEOUT_S):
                while event := await async_read_event(self._reader):
                    if kind := _REQUESTS.get(event.type):
                        return _checked(kind.from_event(event))
            if not self._reader.at_eof():  # the library gives None for these too
                raise Refusal("the event is not JSON, or its first line is too long", code="invalid_event")
        except asyncio.IncompleteReadError:
            pass
        except (AssertionError, AttributeError, KeyError, RecursionError, TypeError) as error:
            raise Refusal("the event lacks a field, or has one of the wrong type", code="invalid_event") from error
        return None

    async def _write(self, answer: Eventable) -> None:
        async with asyncio.timeout(CLIENT_TIMEOUT_S):
            await async_write_event(answer.event(), self._writer)


class _LimitedReader:
    """An event's header says how many bytes follow, and the library would read them all."""

    def __init__(self, reader: asyncio.StreamReader, max_bytes: int) -> None:
        self._reader, self._max_bytes, self.readline = reader, max_bytes, reader.readline
        self.at_eof = reader.at_eof

    async def readexactly(self, num_bytes: int) -> bytes:
        if num_bytes > self._max_bytes:
            message = f"the event is over this server's limit of {self._max_bytes:,} bytes"
            raise Refusal(message, 413, "request_too_large")
        return await self._reader.readexactly(num_bytes)


def _checked(request: Eventable) -> Eventable:
    """The library passes on whatever JSON a client put in a field."""
    voice = getattr(request, "voice", None) or SynthesizeVoice()
    texts = [request.text] if isinstance(request, Synthesize | SynthesizeChunk) else []
    if not all(isinstance(each, str) for each in [*texts, voice.name or "", voice.speaker or ""]):
        raise TypeError
    return request


def _info(service: Service) -> Info:
    shared: dict[str, Any] = {"attribution": Attribution("tts-core", ""), "installed": True, "description": None}
    voices = [
        TtsVoice(
            each.name,
            **shared,
            version=None,
            languages=[str(each.language)],
            speakers=None if each.speaker else [TtsVoiceSpeaker(name) for name in each.speakers] or None,
        )
        for each in service.voices
    ]
    program = TtsProgram(
        "tts-core", **shared, version=version("tts-core"), voices=voices, supports_synthesize_streaming=True
    )
    return Info(tts=[program])
