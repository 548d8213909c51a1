"""Starting the servers, and stopping them without losing a request."""

import asyncio
import logging
import os
import socket
from ipaddress import ip_address

import uvicorn

from tts_core.base.errors import UserError
from tts_core.server.config import API_KEY_VARIABLE, SHUTDOWN_TIMEOUT_S, ServeFlags
from tts_core.server.openai_api import make_app
from tts_core.server.service import Service
from tts_core.server.voices import Voices
from tts_core.server.wyoming_api import WyomingServer

log = logging.getLogger(__name__)


class Server(uvicorn.Server):
    """The HTTP server, with the Wyoming server beside it. `run` returns after a signal, once no request is left."""

    def __init__(self, flags: ServeFlags) -> None:
        # The ports come first, so that one in use is reported before the models load.
        self.listeners = {"http": _listen(flags.host, flags.port, "--port")}
        if flags.wyoming_port is not None:
            self.listeners["tcp"] = _listen(flags.host, flags.wyoming_port, "--wyoming-port")
        self.service = Service(Voices.load(flags), flags)
        self.service.warm_up()
        self._wyoming = [WyomingServer(self.service, self.listeners["tcp"])] if "tcp" in self.listeners else []
        api_key = flags.api_key or os.environ.get(API_KEY_VARIABLE)
        if not ip_address(self.listeners["http"].getsockname()[0]).is_loopback:
            if not api_key:
                log.warning("anyone who can reach this machine may use the server: see --api-key")
            elif self._wyoming:
                log.warning("Wyoming has no keys, so anyone who can reach --wyoming-port may use it")
        settings = uvicorn.Config(
            make_app(self.service, api_key),
            log_level="warning",
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_S,
        )
        super().__init__(settings)

    def url(self, scheme: str) -> str:
        """Returns the address of the HTTP server for http, and that of the Wyoming server for tcp."""
        host, port = self.listeners[scheme].getsockname()[:2]
        return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.gather(*(each.start() for each in self._wyoming))
        await super().startup([self.listeners["http"]])
        wyoming = f", and over Wyoming at {self.url('tcp')}" if self._wyoming else ""
        print(f"Serving {', '.join(self.service.voices.models)} at {self.url('http')}{wyoming}", flush=True)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("Stopping, with %d requests to finish", self.service.num_requests)
        await asyncio.gather(super().shutdown(), *(each.stop() for each in self._wyoming))


def _listen(host: str, port: int, flag: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(f"cannot listen on {host}, port {port} ({error.strerror}): change --host or {flag}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
