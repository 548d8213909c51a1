"""Mapping the pieces of a corpus, in several processes or in this one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from tts_core.data.jobs import job_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

_NICENESS = 10  # pitch is tracked beside the training, which must not wait for a core


@dataclass(frozen=True)
class Workers:
    pool: ProcessPoolExecutor | None = None
    num_jobs: int = 1

    def start(self, function: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
        """Like `map`, but the processes work through all the items while the caller does something else."""
        return self.pool.map(function, items) if self.pool else map(function, items)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yields the results in order, with only a few in memory at a time."""
        if not self.pool:
            yield from map(function, items)
            return
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(self.pool.submit(function, item))
            if len(waiting) > 2 * self.num_jobs:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def cpu_workers(num_jobs: int) -> Iterator[Workers]:
    """The processes start at once, so that they inherit neither a GPU nor the corpus."""
    if num_jobs == 1:
        yield Workers()
        return
    with job_pool(num_jobs, forked=True, niceness=_NICENESS) as pool:
        pool.submit(os.getpid).result()
        yield Workers(pool, num_jobs)
