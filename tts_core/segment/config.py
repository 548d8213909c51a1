"""The flags of segmenting."""

from dataclasses import dataclass
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.flags import Device, check_at_least

MIN_CUT_S, MAX_CUT_S = 2.0, 20.0
MATCHING_ASR = "openai/whisper-tiny"
WRITING_ASR = "openai/whisper-small"


@dataclass(frozen=True)
class SegmentConfig:
    language: Annotated[str | None, tyro.conf.arg(metavar="CODE")] = None
    """A code such as en, de or pt-BR. Without it, Whisper guesses the language for every half minute."""
    asr: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """A Whisper or CTC model, by folder or hub name. By default, openai/whisper-tiny follows a text, and
    openai/whisper-small writes one where there is none."""
    longer_than: Annotated[float, tyro.conf.arg(metavar="SECONDS")] = MAX_CUT_S
    """Cut the recordings that last longer. Shorter ones with a text are imported as they are."""
    num_jobs: int = 1
    """The number of processes, which share the device."""
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_jobs")
        if not self.longer_than >= 0:
            raise UserError("--longer-than must be a number of seconds, or inf to cut nothing")
