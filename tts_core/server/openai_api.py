"""OpenAI's speech API and the web page, as an ASGI application."""

import asyncio
import base64
import json
import logging
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Literal

from pydantic import BaseModel, Field, ValidationError, field_validator
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from tts_core.audio.writing import FORMATS
from tts_core.base.errors import UserError
from tts_core.server.config import CLIENT_TIMEOUT_S, SAMPLE_RATE
from tts_core.server.encoding import encode
from tts_core.server.errors import Refusal, as_refusal
from tts_core.server.service import Service
from tts_core.synthesizers.config import SPEED_RANGE

_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; media-src blob:; "
    "connect-src 'self'"
)
_MAX_EVENT_BYTES = 24_000  # of audio, since many readers of server-sent events refuse lines over 64 kB

log = logging.getLogger(__name__)


class SpeechRequest(BaseModel):
    """The body of POST /v1/audio/speech. Other fields, such as `instructions`, are ignored."""

    input: str
    model: str | None = None
    voice: str | None = None
    response_format: str = "mp3"
    speed: float = Field(1.0, ge=SPEED_RANGE[0], le=SPEED_RANGE[1])
    stream_format: Literal["audio", "sse"] = "audio"
    # OpenAI has none of these.
    stream: bool = True
    sample_rate: int | None = None
    seed: int | None = None

    @field_validator("voice", mode="before")
    @classmethod
    def _name_of_voice(cls, voice: object) -> object:
        return voice.get("id", voice) if isinstance(voice, dict) else voice


def make_app(service: Service, api_key: str | None) -> Starlette:
    page, started = files(__package__).joinpath("page.html").read_text("utf-8"), int(time.time())

    def authorize(request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if api_key and not (
            scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), api_key.encode())
        ):
            raise Refusal("the API key is missing or wrong: send it as a bearer token", 401, "invalid_api_key")

    def describe(model: str) -> dict[str, object]:
        return {"id": model, "object": "model", "created": started, "owned_by": "tts-core"}

    async def show_page(_: Request) -> Response:
        return HTMLResponse(page, headers={"content-security-policy": _PAGE_POLICY})

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok", "requests": service.num_requests})

    async def list_models(request: Request) -> Response:
        authorize(request)
        return JSONResponse({"object": "list", "data": list(map(describe, service.voices.models))})

    async def show_model(request: Request) -> Response:
        authorize(request)
        return JSONResponse(describe(service.voices.find(request.path_params["name"]).model))

    async def list_voices(request: Request) -> Response:
        authorize(request)
        voices = [{"id": each.name, "name": each.name, "language": each.language} for each in service.voices]
        return JSONResponse({"object": "list", "voices": voices})

    async def speak(request: Request) -> Response:
        authorize(request)
        return _speech(service, _parsed(await _body(request, service.flags.max_body_bytes)))

    routes = [
        Route("/", show_page),
        Route("/health", health),
        Route("/v1/models", list_models),
        Route("/v1/models/{name}", show_model),
        Route("/v1/audio/voices", list_voices),
        Route("/v1/audio/speech", speak, methods=["POST"]),
    ]
    handled = (UserError, HTTPException, ClientDisconnect, TimeoutError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(handled, _error_response))


async def _body(request: Request, max_bytes: int) -> bytes:
    refusal = Refusal(f"the request is over this server's limit of {max_bytes:,} bytes", 413, "request_too_large")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    body = bytearray()
    async with asyncio.timeout(CLIENT_TIMEOUT_S):
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise refusal
    return bytes(body)


def _parsed(body: bytes) -> SpeechRequest:
    try:
        fields = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"the body is not valid JSON: {error}", code="invalid_json") from error
    if not isinstance(fields, dict):
        raise Refusal("the body must be a JSON object, with the text as its input", code="invalid_json")
    try:
        return SpeechRequest.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or None
        raise Refusal(f"{field or 'the body'}: {fault['msg']}", field=field) from error


def _speech(service: Service, asked: SpeechRequest) -> Response:
    service.check_length(len(asked.input))
    if not (format := FORMATS.get(asked.response_format)):
        raise Refusal(f"response_format must be one of {', '.join(FORMATS)}", field="response_format")
    format.codec.check(asked.sample_rate)
    stream = service.stream(service.voices.find(asked.voice, asked.model), asked.speed, asked.seed)
    sample_rate = asked.sample_rate or format.codec.rate_for(SAMPLE_RATE)
    chunks = encode(stream.speak(asked.input), format, sample_rate, whole=not asked.stream)
    if asked.stream_format == "sse":
        return _Speech(service, _events(chunks, len(asked.input)), "text/event-stream")
    return _Speech(service, chunks, format.media_type)


def _events(chunks: Iterator[bytes], num_chars: int) -> Iterator[bytes]:
    def event(kind: str, **fields: object) -> bytes:
        return f"data: {json.dumps({'type': f'speech.audio.{kind}', **fields})}\n\n".encode()

    for chunk in chunks:
        parts = (chunk[first : first + _MAX_EVENT_BYTES] for first in range(0, len(chunk), _MAX_EVENT_BYTES))
        yield b"".join(event("delta", audio=base64.b64encode(part).decode()) for part in parts)
    yield event("done", usage={"input_tokens": num_chars, "output_tokens": 0, "total_tokens": num_chars})


class _Speech(Response):
    """A chunked response whose status waits for the first audio, and whose work ends when the client hangs up."""

    def __init__(self, service: Service, chunks: Iterator[bytes], media_type: str) -> None:
        self._service, self._chunks, self._has_started = service, chunks, False
        self.media_type = media_type
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no"})  # or nginx would buffer it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with self._service.admitted():
                await self._until_hang_up(receive, send)
        except Exception as error:
            refusal = as_refusal(error)
            if not self._has_started:
                raise refusal from error
            # The body is left without its last chunk, which is how HTTP tells a client that it is incomplete.
            log.warning("a response was broken off: %s", refusal)

    async def _until_hang_up(self, receive: Receive, send: Send) -> None:
        sending = asyncio.ensure_future(self._send(send))
        listening = asyncio.ensure_future(receive())  # after the body, the only message is that of a disconnection
        listening.add_done_callback(lambda _: sending.cancel())
        try:
            await asyncio.wait([sending])
        finally:
            listening.cancel()
        with suppress(asyncio.CancelledError):
            sending.result()

    async def _send(self, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(CLIENT_TIMEOUT_S):
                await send(message)

        async for chunk in self._service.in_turns(self._chunks):
            if chunk and not self._has_started:
                self._has_started = True
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            if chunk:
                await send_in_time({"type": "http.response.body", "body": chunk, "more_body": True})
        await send_in_time({"type": "http.response.body"})


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = Refusal(f"{error.detail}: {request.method} {request.url.path[:100]}", error.status_code, "unknown_url")
    elif isinstance(error, ClientDisconnect):
        error = Refusal("the request is incomplete")
    refusal = as_refusal(error)
    kind = {429: "rate_limit_error", 500: "server_error"}.get(refusal.status, "invalid_request_error")
    fields = {"message": str(refusal), "type": kind, "param": refusal.field, "code": refusal.code}
    headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}.get(refusal.status)
    # json.dumps escapes a lone surrogate that a message quotes, which JSONResponse could not encode.
    return Response(json.dumps({"error": fields}), refusal.status, headers, "application/json")
