import signal

from tts_core.base.errors import require
from tts_core.server.config import ServeFlags

Flags = ServeFlags


def run(flags: ServeFlags) -> None:
    for module in ("av", "pydantic", "starlette", "uvicorn", "wyoming"):
        require(module, "serve")
    from tts_core.server.running import Server

    server = Server(flags)
    # Once uvicorn has stopped, it raises the signal again for the handler before its own. The default would kill us.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run()
