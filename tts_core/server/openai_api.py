"""OpenAI's speech API and the web page, as an ASGI application."""

import asyncio
import base64
import hashlib
import json
import logging
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from importlib.resources import files
from itertools import accumulate
from typing import Literal
from urllib.parse import quote

from pydantic import BaseModel, Field, ValidationError, field_validator
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tts_core.audio.writing import FORMATS
from tts_core.server.access import check_host, check_key, check_origin
from tts_core.server.config import SAMPLE_RATE, ServeFlags
from tts_core.server.encoding import encode
from tts_core.server.errors import Refusal, reported
from tts_core.server.service import Service
from tts_core.server.web import answering_errors, error_response, static_files, whole_body
from tts_core.synthesizers.config import SPEED_RANGE

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self'; img-src data:; connect-src 'self'"
)
_MAX_EVENT_BYTES = 24_000  # of audio, since many readers of server-sent events refuse lines over 64 kB
_SKIPPED_HEADER = "x-skipped-words"
_MAX_SKIPPED_BYTES = 3000  # nginx refuses an answer with over 4 kB of headers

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


def make_app(service: Service, host_names: Collection[str] | None) -> Starlette:
    """Without `host_names`, it answers to any name."""
    flags, started = service.flags, int(time.time())
    page = files(__package__).joinpath("page.html").read_text("utf-8")
    page, key = page.replace("{max_text_chars}", str(flags.max_text_chars)), flags.key
    if token := key and _listing_token(key):
        log.info("For Open WebUI to list the voices, end its base URL with /%s/v1", token)

    def admitting(app: ASGIApp) -> ASGIApp:
        async def admit(scope: Scope, receive: Receive, send: Send) -> None:
            headers = Request(scope).headers
            if host_names is not None:
                check_host(headers, [*host_names, scope["server"][0]])
            check_origin(headers, flags.origins)
            await app(scope, receive, send)

        return answering_errors(admit)

    def authorize(request: Request) -> None:
        check_key(request.headers, key)

    def authorize_listing(request: Request) -> None:
        if not (token and secrets.compare_digest(request.path_params.get("token", "").encode(), token.encode())):
            authorize(request)

    def describe(model: str) -> dict[str, object]:
        return {"id": model, "object": "model", "created": started, "owned_by": "tts-core"}

    async def show_page(_: Request) -> Response:
        return HTMLResponse(page, headers={"content-security-policy": _PAGE_POLICY})

    async def health(_: Request) -> Response:
        return JSONResponse({"status": "ok", "requests": service.num_requests})

    async def list_models(request: Request) -> Response:
        authorize(request)
        return JSONResponse({"object": "list", "data": list(map(describe, service.voices.models))})

    async def list_audio_models(request: Request) -> Response:
        """Open WebUI asks for this."""
        authorize_listing(request)
        return JSONResponse({"models": [{"id": name, "name": name} for name in service.voices.models]})

    async def show_model(request: Request) -> Response:
        authorize(request)
        return JSONResponse(describe(service.voices.find(request.path_params["name"]).model))

    async def list_voices(request: Request) -> Response:
        authorize_listing(request)
        voices = [{"id": each.name, "name": each.name, "language": each.language} for each in service.voices]
        return JSONResponse({"object": "list", "voices": voices})

    async def speak(request: Request) -> Response:
        authorize(request)
        return _speech(service, _parsed(await _body(request, flags)))

    routes = [
        Route("/", show_page),
        static_files(),
        Route("/health", health),
        Route("/v1/models", list_models),
        Route("/v1/models/{name}", show_model),
    ]
    for base in ("/v1", "/{token}/v1"):
        routes += [
            Route(f"{base}/audio/models", list_audio_models),
            Route(f"{base}/audio/voices", list_voices),
            Route(f"{base}/audio/speech", speak, methods=["POST"]),
        ]
    cors = Middleware(
        CORSMiddleware,
        allow_origins=flags.origins,
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[_SKIPPED_HEADER, "retry-after"],
    )
    # The last is inside CORS, so that a page that is allowed can read the errors too.
    middleware = [Middleware(admitting), cors, Middleware(answering_errors)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: error_response})


def _listing_token(key: str) -> str:
    """Open WebUI sends no key when it asks for the lists, so a token in its URL opens those, and nothing else.

    URLs get logged, so the hash is a slow one, from which the key is hard to guess.
    """
    return hashlib.scrypt(key.encode(), salt=b"tts-core lists", n=2**14, r=8, p=1, dklen=12).hex()


async def _body(request: Request, flags: ServeFlags) -> bytes:
    limits = f"{flags.max_text_chars:,} characters, in a body of {flags.max_body_bytes:,} bytes"
    too_large = f"the request is over this server's limit of {limits}: split the text"
    return await whole_body(request, flags.max_body_bytes, too_large)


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
    utterance = service.utterance(service.voices.find(asked.voice, asked.model), asked.speed, asked.seed)
    sample_rate = asked.sample_rate or format.codec.rate_for(SAMPLE_RATE)
    chunks = encode(utterance.feed(asked.input, is_last=True), format, sample_rate, whole=not asked.stream)
    if asked.stream_format == "sse":
        return _Speech(service, _events(chunks, len(asked.input)), "text/event-stream", utterance.skipped)
    return _Speech(service, chunks, format.media_type, utterance.skipped)


def _events(chunks: Iterator[bytes], num_chars: int) -> Iterator[bytes]:
    def event(kind: str, **fields: object) -> bytes:
        return f"data: {json.dumps({'type': f'speech.audio.{kind}', **fields})}\n\n".encode()

    for chunk in chunks:
        parts = (chunk[first : first + _MAX_EVENT_BYTES] for first in range(0, len(chunk), _MAX_EVENT_BYTES))
        yield b"".join(event("delta", audio=base64.b64encode(part).decode()) for part in parts)
    yield event("done", usage={"input_tokens": num_chars, "output_tokens": 0, "total_tokens": num_chars})


class _Speech(Response):
    """A chunked response whose status waits for the first audio, and whose work ends when the client hangs up."""

    def __init__(self, service: Service, chunks: Iterator[bytes], media_type: str, skipped: Collection[str]) -> None:
        """`skipped` is complete once there is a chunk."""
        self._service, self._chunks, self._skipped, self._has_started = service, chunks, skipped, False
        self.media_type = media_type
        self.init_headers({"cache-control": "no-store", "x-accel-buffering": "no"})  # or nginx would buffer it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._service.check_room()
        try:
            with self._service.counted():
                await self._until_hang_up(receive, send)
        except Exception as error:
            if not self._has_started:
                raise
            # The body is left without its last chunk, which is how HTTP tells a client that it is incomplete.
            reported(error, "HTTP")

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
        async for chunk in self._service.in_turns(self._chunks):
            if chunk and not self._has_started:
                self._has_started = True
                if self._skipped:
                    self.headers[_SKIPPED_HEADER] = _listing(self._skipped)
                await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            if chunk:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})


def _listing(words: Collection[str]) -> str:
    """Returns the words percent-encoded, with commas between them. Any that do not fit are counted, as in +12."""
    quoted = [quote(word, safe="") for word in words]
    count = sum(size <= _MAX_SKIPPED_BYTES for size in accumulate(len(word) + 1 for word in quoted))
    return ",".join(quoted if count == len(quoted) else [*quoted[:count], f"+{len(quoted) - count}"])
