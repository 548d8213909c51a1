"""Progress bars: live on a terminal, and a line now and then in a log."""

import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

if TYPE_CHECKING:
    from tts_core.distributed import World

_LOG_INTERVAL_S = 30
_POLL_INTERVAL_S = 0.2


def progress_bar(
    items: Iterable[Any] | None, total: int | None, unit: str, title: str | None = None, show: bool = True
) -> "tqdm[Any]":
    options: dict[str, Any] = {"delay": 1}
    if not sys.stderr.isatty():
        line = "{desc}{n_fmt}" + ("/{total_fmt}" if total else "") + "{unit} in {elapsed}\n"
        options = {"bar_format": line, "delay": _LOG_INTERVAL_S, "mininterval": _LOG_INTERVAL_S, "miniters": 1}
    return tqdm(items, f"{title}: " if title else None, total, unit=f" {unit}", disable=not show, **options)


@contextmanager
def joint_progress(world: "World", share: int, unit: str) -> Iterator[Callable[[int], object]]:
    """One bar for the shares of all ranks, which never wait for each other. Yields the function that advances it."""
    names, shares = zip(*world.gather((uuid.uuid4().hex, share)), strict=True)
    with progress_bar(None, sum(shares), unit, show=world.is_main) as bar:
        if world.size == 1:
            yield bar.update
            return
        store, ended = world.host_group.get_group_store(), threading.Event()

        def follow() -> None:
            while world.is_main:
                is_last = ended.wait(_POLL_INTERVAL_S)
                bar.update(store.add(names[0], 0) - bar.n)
                if is_last:
                    return

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield lambda count: store.add(names[0], count)
        finally:
            ended.set()
            follower.join()
