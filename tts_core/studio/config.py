"""The flags of tts-core studio, and the limits that have none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from tyro.conf import Positional, arg

from tts_core.base.errors import UserError

MAX_CLIP_S = 30
"""The longest take. The recipe would cut a longer recording into sentences, and so does the studio."""
MAX_TAKE_BYTES = 12_000_000  # room for that at 192 kHz
MAX_FILE_BYTES = 2_000_000_000
MAX_WAITING_FILES = 2000
MAX_TRANSCRIPT_CHARS = 1000
MAX_PASTED_CHARS = 100_000
MAX_JSON_BYTES = 12 * MAX_PASTED_CHARS  # with every character escaped as a surrogate pair
MAX_CONNECTIONS = 64


@dataclass(frozen=True)
class StudioFlags:
    """Record a voice in the browser, review the clips, train on them and listen. Only this machine can connect."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """A new or empty folder for the recordings, the recipe and the voices, or one that the studio has used."""
    language: Annotated[str | None, arg(metavar="CODE")] = None
    """The language that is spoken, such as de or pt-BR. By default the folder's, and for a new one English."""
    port: int = 8001
    """0 picks a free one."""

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise UserError(f"--port must be from 0 to 65535, not {self.port}")
