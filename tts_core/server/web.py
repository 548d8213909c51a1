"""What the server and the studio share as web applications: their look, bodies with limits, and errors."""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from tts_core.server.config import CLIENT_TIMEOUT_S
from tts_core.server.errors import Refusal, reported


class _FreshFiles(StaticFiles):
    """Without the header, a browser would mix the scripts of two releases for days after an upgrade."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers["cache-control"] = "no-cache"
        return response


def static_files(*packages: str) -> Mount:
    """Serves the style and the player under /static, together with the static/ folders of `packages`."""
    return Mount("/static", _FreshFiles(packages=[(each, "static") for each in ("tts_core.server", *packages)]))


async def body_chunks(request: Request, max_bytes: int, too_large: str) -> AsyncIterator[bytes]:
    """Yields the body as it comes. `too_large` is the message for one that is longer, or says that it will be."""
    refusal = Refusal(too_large, 413, "request_too_large")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise refusal
    chunks, size = request.stream(), 0
    while chunk := await asyncio.wait_for(anext(chunks, b""), CLIENT_TIMEOUT_S):
        if (size := size + len(chunk)) > max_bytes:
            raise refusal
        yield chunk


async def whole_body(request: Request, max_bytes: int, too_large: str) -> bytes:
    async with asyncio.timeout(CLIENT_TIMEOUT_S):
        return b"".join([chunk async for chunk in body_chunks(request, max_bytes, too_large)])


def answering_errors(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except Exception as error:
            response = await error_response(Request(scope), error)
            await response(scope, receive, send)

    return answer


async def error_response(request: Request, error: Exception) -> Response:
    """Describes the error as OpenAI's API would."""
    if isinstance(error, HTTPException):
        error = Refusal(f"{error.detail}: {request.method} {request.url.path[:100]}", error.status_code, "unknown_url")
    elif isinstance(error, ClientDisconnect):
        error = Refusal("the request is incomplete")
    refusal = reported(error, "HTTP")
    kind = {429: "rate_limit_error", 500: "server_error"}.get(refusal.status, "invalid_request_error")
    fields = {"message": str(refusal), "type": kind, "param": refusal.field, "code": refusal.code}
    headers = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}}.get(refusal.status)
    # json.dumps escapes a lone surrogate that a message quotes, which JSONResponse could not encode.
    return Response(json.dumps({"error": fields}), refusal.status, headers, "application/json")
