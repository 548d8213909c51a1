"""Who may use the HTTP server: the key, and the checks that keep other sites' pages out."""

import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from tts_core.server.errors import Refusal


def check_key(headers: Headers, key: str | None) -> None:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if key and not (scheme.lower() == "bearer" and secrets.compare_digest(given.encode("latin-1"), key.encode())):
        raise Refusal("the API key is missing or wrong: send it as a bearer token", 401, "invalid_api_key")


def check_host(headers: Headers, names: Collection[str], cure: str = "start it with --allow-host NAME") -> None:
    """A site can point its own name at this machine, and its pages could then read the answers."""
    given = headers.get("host", "localhost")
    if _host_name(given) not in {"localhost", "127.0.0.1", "::1", *map(_host_name, names)}:
        raise Refusal(f"this server does not answer to the name {given[:100]!r}: {cure}", 403, "host_not_allowed")


def check_origin(headers: Headers, origins: Collection[str], cure: str = "start it with --allow-origin ORIGIN") -> None:
    """CORS only hides the answer from a page. A plain POST needs no preflight, so its work would still be done."""
    origin = headers.get("origin")
    if origin is None or origin in origins or "*" in origins:
        return
    # A proxy may have rewritten the host, but a browser also says whether the page is the server's own.
    if origin.partition("://")[2] != headers.get("host") and headers.get("sec-fetch-site") != "same-origin":
        raise Refusal(f"pages of {origin[:100]!r} may not use this server: {cure}", 403, "origin_not_allowed")


def _host_name(host: str) -> str:
    try:
        return (urlsplit(f"//{host}").hostname or host).removesuffix(".")
    except ValueError:
        return host
