"""A lock that lets only one job at a time write to a folder."""

import errno
import fcntl
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from tts_core.base.errors import UserError
from tts_core.base.files import remove_partials, writing
from tts_core.runtime.distributed import World

log = logging.getLogger(__name__)


@contextmanager
def folder_lock(folder: Path, flag: str, world: World) -> Iterator[None]:
    """Locks `folder`, or raises a UserError if another job holds it. The kernel frees the lock of a job that dies."""
    with ExitStack() as stack:
        with world.together():
            if world.is_main:
                folder.mkdir(parents=True, exist_ok=True)
                with writing(path := folder / ".lock"):
                    _lock(stack.enter_context(path.open("a+b", buffering=0)), folder, flag)
        yield


def _lock(file: BinaryIO, folder: Path, flag: str) -> None:
    try:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # not flock, which forked loader workers would keep holding
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            log.warning("cannot lock %s (%s): make sure that no other job writes there", folder, error.strerror)
            return
        file.seek(0)
        holder = file.read().decode(errors="replace").strip() or "another job"
        raise UserError(f"{folder} is in use by {holder}: wait for it, or use another {flag}") from None
    job = os.environ.get("SLURM_JOB_ID")
    file.truncate(0)
    file.write((f"Slurm job {job}" if job else f"process {os.getpid()} on {socket.gethostname()}").encode())
    remove_partials(folder)
