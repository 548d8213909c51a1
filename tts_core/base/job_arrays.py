"""This process's place in a job array."""

import os
import re
from typing import NamedTuple

from tts_core.base.errors import UserError


class ArrayTask(NamedTuple):
    number: int
    """From 0."""
    num_tasks: int


def array_task() -> ArrayTask | None:
    """From TTS_CORE_SHARD=I/N. Not from Slurm's own variables, since users run whole recipes as arrays, too."""
    if not (value := os.environ.get("TTS_CORE_SHARD")):
        return None
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", value)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"TTS_CORE_SHARD={value}: expected I/N, with I from 0 to N-1")
    return ArrayTask(int(match[1]), int(match[2]))
