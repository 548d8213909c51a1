"""Sharing the preparation of a corpus among processes, in such a way that a killed command keeps what it has done."""

import hashlib
import multiprocessing
import os
import shutil
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import torch

from tts_core.base.errors import UserError
from tts_core.base.logs import log_to_console

Item = TypeVar("Item")
Piece = TypeVar("Piece")

_PIECES_BEFORE_JOBS = 3  # a process takes seconds to start, which a small corpus would not repay


@contextmanager
def job_pool(num_jobs: int, forked: bool = False, niceness: int = 0) -> Iterator[ProcessPoolExecutor]:
    """With `forked`, the processes start at once on Linux, but have one thread each and must not use a GPU."""
    forked = forked and sys.platform == "linux"
    threads = 1 if forked else max(1, torch.get_num_threads() // num_jobs)
    context = multiprocessing.get_context("fork" if forked else "spawn")
    try:
        with ProcessPoolExecutor(num_jobs, context, _start_job, (threads, niceness)) as pool:
            try:
                yield pool
            except BaseException:
                pool.shutdown(cancel_futures=forked)
                raise
    except BrokenProcessPool as error:
        raise UserError(
            "a job was killed, perhaps for lack of memory: run again, with a lower --num-jobs. "
            "The finished shards are kept"
        ) from error


def in_pieces(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


@contextmanager
def unfinished_work(folder: Path) -> Iterator[Path]:
    """Yields a folder for `make_files`, which is deleted once the block has succeeded."""
    is_new = not folder.parent.exists()
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
    if is_new:
        with suppress(OSError):
            folder.parent.rmdir()  # unless the block has put its results there


def make_files(
    write: Callable[[Piece, Path], None],
    pieces: Iterable[Piece],
    settings: str,
    folder: Path,
    num_jobs: int,
    forked: bool = False,
) -> Iterator[Path]:
    """Calls `write(piece, path)` for each piece whose file `folder` lacks, and yields all the paths in order.

    A file is named by `settings` and the piece's `repr`, which must differ whenever its content would. `write` must be
    picklable and atomic. Only a few pieces are in memory at a time.
    """
    waiting: deque[tuple[Path, Future[None] | None]] = deque()
    pool, num_made = None, 0
    with ExitStack() as stack:
        for piece in pieces:
            path, job = folder / f"{hashlib.sha256(repr([settings, piece]).encode()).hexdigest()[:24]}.gz", None
            if not path.exists():
                if num_jobs > 1 and num_made == (1 if forked else _PIECES_BEFORE_JOBS):
                    pool = stack.enter_context(job_pool(num_jobs, forked))
                num_made += 1
                if pool:
                    job = pool.submit(write, piece, path)
                else:
                    write(piece, path)
            waiting.append((path, job))
            yield from _finished(waiting, leave=2 * num_jobs if pool else 0)
        yield from _finished(waiting, leave=0)


def _finished(waiting: "deque[tuple[Path, Future[None] | None]]", leave: int) -> Iterator[Path]:
    while len(waiting) > leave:
        path, job = waiting.popleft()
        if job:
            job.result()
        yield path


def _start_job(threads: int, niceness: int) -> None:
    os.nice(niceness)
    torch.set_num_threads(threads)
    log_to_console()
    threading.Thread(target=_end_with_the_parent, daemon=True).start()


def _end_with_the_parent() -> None:
    """Exits when the parent process dies. A pool's processes would otherwise outlive a killed command."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
