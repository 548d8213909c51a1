"""Progress bars: live on a terminal, and a periodic line in a log. They refresh however slow the work is."""

import io
import math
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from tqdm import tqdm

if TYPE_CHECKING:
    from tts_core.runtime.distributed import World

Item = TypeVar("Item")

_LOG_INTERVAL_S = 30
_LIVE_INTERVAL_S = 1
_POLL_INTERVAL_S = 0.2


@contextmanager
def progress_bar(
    total: int | None, unit: str, title: str, show: bool = True, done: int = 0, first_line_s: float = math.inf
) -> Iterator["tqdm[Any]"]:
    """Yields a tqdm bar.

    In a log, `first_line_s` makes the first line appear sooner. The interval then doubles until it reaches the usual
    one.
    """
    stream = sys.stderr
    is_live = stream.isatty()
    line = "{desc}: {n_fmt}" + ("/{total_fmt}{unit} in {elapsed}, {remaining} left" if total else "{unit} in {elapsed}")
    log_options: dict[str, Any] = {} if is_live else {"bar_format": line, "delay": math.inf, "file": io.StringIO()}
    with tqdm(None, title, total, leave=False, initial=done, unit=f" {unit}", disable=not show, **log_options) as bar:
        if not show:
            yield bar
        elif is_live:
            with _repeating(bar.refresh, _LIVE_INTERVAL_S):
                yield bar
        else:
            with _repeating(lambda: stream.write(f"{bar}\n"), _LOG_INTERVAL_S, first_line_s):
                yield bar


def with_progress(items: Iterable[Item], total: int | None, unit: str, title: str, show: bool = True) -> Iterator[Item]:
    with progress_bar(total, unit, title, show) as bar:
        for item in items:
            yield item
            bar.update()


@contextmanager
def joint_progress(world: "World", share: int, unit: str, title: str) -> Iterator[Callable[[int], object]]:
    """Shows one bar for the work of all ranks, and yields the function that advances it.

    `share` is this rank's amount of work. Advancing the bar never waits for another rank.
    """
    names, shares = zip(*world.gather((uuid.uuid4().hex, share)), strict=True)
    with progress_bar(sum(shares), unit, title, world.is_main) as bar:
        if world.size == 1:
            yield bar.update
            return
        store = world.host_group.get_group_store()

        def follow() -> None:
            if world.is_main:
                bar.update(store.add(names[0], 0) - bar.n)

        with _repeating(follow, _POLL_INTERVAL_S):
            yield lambda count: store.add(names[0], count)


@contextmanager
def _repeating(action: Callable[[], object], interval_s: float, first_s: float = math.inf) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        pause_s = min(first_s, interval_s)
        while not ended.wait(pause_s):
            action()
            pause_s = min(2 * pause_s, interval_s)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(timeout=5)  # bounded, since a generator may be closed as Python exits, when threads no longer run
