"""The flags of tts-core serve, and the limits that have none."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import tyro

from tts_core.base.errors import UserError
from tts_core.base.flags import Device, check_at_least
from tts_core.synthesizers.config import SpeakConfig

API_KEY_VARIABLE = "TTS_CORE_API_KEY"
SAMPLE_RATE = 24000
"""OpenAI's clients assume this rate for audio without a header."""
CLIENT_TIMEOUT_S = 60.0
"""How long a client may take over a header, a body or an event, and how long it may read nothing."""
SPARE_CONNECTIONS = 64
"""How many connections each port keeps beyond --max-requests."""
BACKLOG = 32
"""So many connections are accepted at once, before any is counted. More would pass macOS's limit of 256 open files."""
SHUTDOWN_TIMEOUT_S = 600
MAX_BREAK_S = 60.0
MAX_WHOLE_BYTES = 100_000_000
"""The size of a response that is not streamed, and so is held in memory."""


@dataclass(frozen=True, kw_only=True)
class ServeFlags:
    """Serve voices over OpenAI's speech API, with a web page at the root, and to Home Assistant over Wyoming.

    The server never compiles, since all its clients would wait.
    """

    model: tyro.conf.UseAppendAction[list[str]] = field(default_factory=list)
    """A bundle, as a folder or a hub name, or NAME=BUNDLE to name its voice. Repeat the flag for more voices. By
    default, the base that ships with tts-core."""
    synthesizer: str | None = None
    """For a bundle of a model of your own, its class, as MODULE:CLASS. It is imported from the working directory."""
    host: str = "127.0.0.1"
    """The address for HTTP. 0.0.0.0 lets other machines in, and needs --api-key or --allow-keyless."""
    port: int = 8000
    """The port for HTTP. 0 picks a free one."""
    wyoming_port: int | None = None
    """Also serve the Wyoming protocol, on this port. The usual one is 10200."""
    wyoming_host: str | None = None
    """The address for Wyoming, which has no keys. By default 127.0.0.1, but a server with a key must name it."""
    api_key: str | None = None
    """The key that HTTP clients must send as a bearer token. By default, $TTS_CORE_API_KEY, or none."""
    allow_keyless: bool = False
    """Serve HTTP to other machines without a key."""
    allow_host: tyro.conf.UseAppendAction[list[str]] = field(default_factory=list)
    """A host name to answer to, beside localhost, such as a reverse proxy's. Repeat the flag for more."""
    allow_origin: tyro.conf.UseAppendAction[list[str]] = field(default_factory=list)
    """A site whose pages may call the API, such as http://localhost:3000, or * for all. Repeat the flag for more."""
    max_text_chars: int = 20_000
    """The longest text of a request."""
    max_requests: int = 32
    """The most requests that are served at once. They take turns, sentence by sentence, and any more are refused."""
    prompt_audio: Path | None = None
    """A recording of the voice to clone, instead of each bundle's own prompt."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    seed: int = 0
    """The seed of requests that give none."""
    device: Device = "auto"
    speak: SpeakConfig = field(default_factory=SpeakConfig)

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_text_chars", "max_requests")
        if self.key == "":
            source = API_KEY_VARIABLE if self.api_key is None else "--api-key"
            raise UserError(f"{source} is empty: give a key, or do not set it")
        if self.wyoming_port is None and self.wyoming_host is not None:
            raise UserError("--wyoming-host needs --wyoming-port, which is usually 10200")
        if self.key and self.wyoming_port is not None and self.wyoming_host is None:
            raise UserError(
                "Wyoming has no keys, so its clients would not need the API key. To accept that, say who may reach it: "
                "--wyoming-host 127.0.0.1 for this machine, or 0.0.0.0 for all"
            )
        if self.speak.compile:
            raise UserError("the server never compiles, since each new shape would stall all clients: drop --compile")
        for origin in self.origins:
            if not re.fullmatch(r"\*|[a-z][a-z\d+.-]*://[^/*\s]+", origin):
                raise UserError(f"--allow-origin {origin!r}: give a scheme and a host, as in http://localhost:3000")
        for flag, port in (("--port", self.port), ("--wyoming-port", self.wyoming_port)):
            if port is not None and not 0 <= port <= 65535:
                raise UserError(f"{flag} must be from 0 to 65535, not {port}")

    @property
    def key(self) -> str | None:
        key = os.environ.get(API_KEY_VARIABLE) if self.api_key is None else self.api_key
        return key and key.strip()

    @property
    def origins(self) -> list[str]:
        """As browsers write them."""
        return [
            re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", o.lower().rstrip("/")) for o in self.allow_origin
        ]

    @property
    def max_connections(self) -> int:
        return self.max_requests + SPARE_CONNECTIONS

    @property
    def max_body_bytes(self) -> int:
        """Room for the longest text with every character escaped as a surrogate pair, and for the other fields."""
        return 12 * self.max_text_chars + 16_384
