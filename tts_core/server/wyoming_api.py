"""The Wyoming protocol, by which Home Assistant asks for speech."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, cast

from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.error import Error
from wyoming.event import Eventable, async_read_event, async_write_event
from wyoming.info import Attribution, Describe, Info, TtsProgram, TtsVoice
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
from tts_core.server.config import CLIENT_TIMEOUT_S, SAMPLE_RATE, SHUTDOWN_TIMEOUT_S
from tts_core.server.encoding import encode
from tts_core.server.errors import Refusal, as_refusal
from tts_core.server.service import Service
from tts_core.speaking.pipeline import Stream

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
        self._server = await asyncio.start_server(self._accept, sock=self._listener, limit=limit)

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


class _Connection:
    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service, self._writer = service, writer
        self._reader = cast(asyncio.StreamReader, _LimitedReader(reader, service.flags.max_body_bytes))
        self.is_busy = self.is_last_request = self._has_audio = False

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
            refusal = as_refusal(error)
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
            with self._service.admitted():
                stream, self._has_audio = self._stream(request.voice), False
                if isinstance(request, Synthesize):
                    self._service.check_length(len(request.text))
                    await self._send_audio(stream.speak(request.text))
                    await self._write(AudioStop())
                else:
                    await self._speak_as_text_arrives(stream)

    async def _speak_as_text_arrives(self, stream: Stream) -> None:
        num_chars = 0
        while not isinstance(request := await asyncio.wait_for(self._read(), CLIENT_TIMEOUT_S), SynthesizeStop):
            if request is None:
                raise ConnectionResetError
            if isinstance(request, SynthesizeChunk):  # the whole text follows in a Synthesize, for older servers
                num_chars += len(request.text)
                self._service.check_length(num_chars)
                await self._send_audio(stream.feed(request.text))
        await self._send_audio(stream.feed("", is_last=True))
        await self._write(AudioStop())
        await self._write(SynthesizeStopped())

    def _stream(self, asked: SynthesizeVoice | None) -> Stream:
        voices, asked = self._service.voices, asked or SynthesizeVoice()
        name = asked.name or voices.first_in(asked.language).name
        return self._service.stream(voices.find(asked.speaker, name) if asked.speaker else voices.find(name))

    async def _send_audio(self, pieces: Iterable[Result]) -> None:
        async for audio in self._service.in_turns(encode(pieces, FORMATS["pcm"], SAMPLE_RATE)):
            if audio and not self._has_audio:
                self._has_audio = True
                await self._write(AudioStart(**_AUDIO))
            for first in range(0, len(audio), _CHUNK_BYTES):
                await self._write(AudioChunk(**_AUDIO, audio=audio[first : first + _CHUNK_BYTES]))

    async def _read(self) -> Eventable | None:
        """Returns the next event that is meant for a speech server, or None when the client has left."""
        try:
            while event := await async_read_event(self._reader):
                if kind := _REQUESTS.get(event.type):
                    return _checked(kind.from_event(event))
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
    voices = [TtsVoice(each.name, **shared, version=None, languages=[str(each.language)]) for each in service.voices]
    program = TtsProgram(
        "tts-core", **shared, version=version("tts-core"), voices=voices, supports_synthesize_streaming=True
    )
    return Info(tts=[program])
