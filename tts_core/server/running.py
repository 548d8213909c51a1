"""Starting the servers, and stopping them without losing a request."""

import asyncio
import logging
import os
import signal
import socket
from functools import partial
from ipaddress import ip_address
from types import FrameType

import uvicorn
from starlette.types import ASGIApp

from tts_core.base.errors import UserError
from tts_core.server.config import BACKLOG, SHUTDOWN_TIMEOUT_S, ServeFlags
from tts_core.server.connections import HttpConnection
from tts_core.server.openai_api import make_app
from tts_core.server.service import Service
from tts_core.server.voices import Voices
from tts_core.server.wyoming_api import WyomingServer

log = logging.getLogger(__name__)


class HttpServer(uvicorn.Server):
    """Serves an application, with limits on its connections. `run` returns after a signal, once no request is left."""

    def __init__(self, app: ASGIApp, listener: socket.socket, max_connections: int) -> None:
        settings = uvicorn.Config(
            app,
            http=partial(HttpConnection, max_connections),  # type: ignore[arg-type]
            backlog=BACKLOG,
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
        )
        super().__init__(settings)
        self._listener = listener

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A second Ctrl-C ends the process at once. Nothing needs saving, and the speaking thread cannot be stopped."""
        if self.should_exit and sig == signal.SIGINT:
            os._exit(130)
        self.should_exit = True

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([self._listener])


class Server(HttpServer):
    """The HTTP server of the voices, with the Wyoming server beside it."""

    def __init__(self, flags: ServeFlags) -> None:
        is_local = _is_loopback(flags.host, "--host")
        if not (is_local or flags.key or flags.allow_keyless):
            raise UserError(
                f"--host {flags.host} would let other machines use the server: give --api-key, or --allow-keyless "
                "True. Home Assistant needs neither, but --wyoming-host in place of --host"
            )
        # The ports come first, so that one in use is reported before the models load.
        self.listeners = {"http": listen(flags.host, flags.port, "--host or --port")}
        if flags.wyoming_port is not None:
            host = flags.wyoming_host or "127.0.0.1"
            if flags.key or not _is_loopback(host, "--wyoming-host"):
                log.warning("Wyoming has no keys, so anyone who can reach its port on %s may use the voices", host)
            self.listeners["tcp"] = listen(host, flags.wyoming_port, "--wyoming-host or --wyoming-port")
        self.service = Service(Voices.load(flags), flags)
        self.service.warm_up()
        self._wyoming = [WyomingServer(self.service, self.listeners["tcp"])] if "tcp" in self.listeners else []
        host_names = [flags.host, *flags.allow_host] if is_local or flags.allow_host else None
        super().__init__(make_app(self.service, host_names), self.listeners["http"], flags.max_connections)

    def url(self, scheme: str) -> str:
        """Returns the address of the HTTP server for http, and that of the Wyoming server for tcp."""
        return url_of(self.listeners[scheme], scheme)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(*(each.start() for each in self._wyoming))
        await super().startup()
        for listener in self.listeners.values():
            listener.listen(socket.SOMAXCONN)  # the system's queue costs no files, and spares a burst its retries
        wyoming = f", and over Wyoming at {self.url('tcp')}" if self._wyoming else ""
        print(f"Serving {', '.join(self.service.voices.models)} at {self.url('http')}{wyoming}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("Stopping, with %d requests to finish. Ctrl-C drops them", self.service.num_requests)
        await asyncio.gather(super().shutdown(), *(each.stop() for each in self._wyoming))


def url_of(listener: socket.socket, scheme: str = "http") -> str:
    host, port = listener.getsockname()[:2]
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _is_loopback(host: str, flag: str) -> bool:
    try:
        addresses = socket.getaddrinfo(host or None, 0, flags=socket.AI_PASSIVE)
    except (OSError, UnicodeError) as error:
        raise UserError(f"{flag} {host!r} is not an address of this machine ({error})") from error
    return all(ip_address(address[0]).is_loopback for *_, address in addresses)


def listen(host: str, port: int, flags: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port} ({error.strerror}): change {flags}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
