import os
import signal

from tts_core.base.errors import require
from tts_core.server.config import ServeFlags

Flags = ServeFlags


def run(flags: ServeFlags) -> None:
    for module in ("av", "pydantic", "starlette", "uvicorn", "wyoming"):
        require(module, "serve")
    from tts_core.server.running import Server

    try:
        server = Server(flags)
    except KeyboardInterrupt:
        os._exit(130)  # an ordinary exit would wait for the thread that is warming up
    for each in (signal.SIGINT, signal.SIGTERM):  # uvicorn's handlers end with its loop, before that thread does
        signal.signal(each, server.handle_exit)
    server.run()
