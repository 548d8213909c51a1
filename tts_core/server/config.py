"""The flags of tts-core serve, and the limits that have none."""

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
"""How long a client may keep its request waiting, by sending nothing or by reading nothing."""
SHUTDOWN_TIMEOUT_S = 600
MAX_BREAK_S = 60.0
MAX_WHOLE_BYTES = 100_000_000
"""The size of a response that is not streamed, and so is held in memory."""


@dataclass(frozen=True, kw_only=True)
class ServeFlags:
    """Serve voices over OpenAI's speech API, with a web page at the root, and to Home Assistant over Wyoming."""

    model: tyro.conf.UseAppendAction[list[str]] = field(default_factory=list)
    """A bundle, as a folder or a hub name, or NAME=BUNDLE to name its voice. Repeat the flag for more voices. By
    default, the base that ships with tts-core."""
    synthesizer: str | None = None
    """For a bundle of a model of your own, its class, as MODULE:CLASS. It is imported from the working directory."""
    host: str = "127.0.0.1"
    """The address to listen on. 0.0.0.0 lets other machines in."""
    port: int = 8000
    """The port for HTTP. 0 picks a free one."""
    wyoming_port: int | None = None
    """Also serve the Wyoming protocol, on this port. The usual one is 10200."""
    api_key: str | None = None
    """The key that HTTP clients must send as a bearer token. By default, $TTS_CORE_API_KEY, or none."""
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
        if self.api_key == "":
            raise UserError("--api-key is empty: give a key, or leave the flag out")
        for flag, port in (("--port", self.port), ("--wyoming-port", self.wyoming_port)):
            if port is not None and not 0 <= port <= 65535:
                raise UserError(f"{flag} must be from 0 to 65535, not {port}")

    @property
    def max_body_bytes(self) -> int:
        """Room for the longest text with every character escaped as a surrogate pair, and for the other fields."""
        return 12 * self.max_text_chars + 16_384
