"""This process's place in a job array."""

import os
import re
from typing import NamedTuple

from tts_core.base.errors import UserError


class ArrayTask(NamedTuple):
    number: int
    """The task's index, counted from 0."""
    num_tasks: int


def array_task() -> ArrayTask | None:
    """Returns the task that TTS_CORE_SHARD=I/N names, or None if that is unset.

    Slurm's own array variables are ignored, since users also run whole recipes as job arrays.
    """
    if not (value := os.environ.get("TTS_CORE_SHARD")):
        return None
    match = re.fullmatch(r"([0-9]+)/([0-9]+)", value)
    if not match or int(match[1]) >= int(match[2]):
        raise UserError(f"TTS_CORE_SHARD={value}: expected I/N, with I from 0 to N-1")
    return ArrayTask(int(match[1]), int(match[2]))
