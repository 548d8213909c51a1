"""Limits on the number of connections, and on how long an HTTP client may keep one waiting."""

import asyncio
import logging
import math
from collections.abc import Collection
from typing import Any, Protocol, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from tts_core.server.config import CLIENT_TIMEOUT_S

log = logging.getLogger(__name__)


class Connection(Protocol):
    @property
    def waiting_since(self) -> float:
        """When it began to wait for its client. It is infinite while a request is served, and once it is dropped."""

    def drop(self) -> None: ...


def make_room(connections: Collection[Connection], limit: int) -> None:
    """Drops the connection that has waited longest, if there are too many. So idle ones keep no client out."""
    if len(connections) > limit:
        log.warning("closed the connection that had waited longest, since %d are open", limit)
        min(connections, key=lambda each: each.waiting_since).drop()


class HttpConnection(H11Protocol):
    """uvicorn times only the silence after a response, and its limit on connections closes none that send nothing."""

    def __init__(self, limit: int, **keywords: Any) -> None:
        super().__init__(**keywords)
        self._limit, self._since = limit, math.inf
        self._timer: asyncio.TimerHandle | None = None

    @property
    def waiting_since(self) -> float:
        return math.inf if self._is_answering() and not self.cycle.more_body else self._since

    def drop(self) -> None:
        self._since = math.inf
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()
        make_room(cast(set[HttpConnection], self.connections), self._limit)

    def on_response_complete(self) -> None:
        self._restart_timer()
        super().on_response_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._restart_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self._timer:
            self._timer.cancel()

    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete and not self.transport.is_closing()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._since = self.loop.time()
        self._timer = self.loop.call_later(CLIENT_TIMEOUT_S, self._check, self.transport.get_write_buffer_size())

    def _check(self, num_unsent: int) -> None:
        """The application times the body itself, so that it can answer 408."""
        is_reading = self.transport.get_write_buffer_size() < num_unsent
        if is_reading or (self._is_answering() and not self.flow.write_paused):
            self._restart_timer()
        else:
            log.warning("closed a connection whose client kept it waiting for %g s", CLIENT_TIMEOUT_S)
            self.drop()
