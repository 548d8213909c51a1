"""How a failed request is described to its client, and in the log."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from tts_core.base.errors import UserError
from tts_core.synthesizers.model import UnfitTiming

log = logging.getLogger(__name__)


class Refusal(UserError):
    """A request that is not served, with its HTTP status, a code for programs, and the field at fault."""

    def __init__(self, message: str, status: int = 400, code: str = "invalid_value", field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.field = status, code, field


class ServerFault(UserError):
    """A fault in the server's own files, flags or models. Its message is for the operator, and may name paths."""


@contextmanager
def own_faults() -> Iterator[None]:
    """For work on a request that has been checked, of which only the speed can still be at fault."""
    try:
        yield
    except UnfitTiming:
        raise
    except UserError as error:
        raise ServerFault(str(error)) from error


def reported(error: Exception, protocol: str) -> Refusal:
    """Logs `error`, and returns what its client is told."""
    if isinstance(error, TimeoutError):
        error = Refusal("the client kept the server waiting for too long", 408, "timeout")
    if isinstance(error, ServerFault) or not isinstance(error, UserError):
        details = error if isinstance(error, ServerFault) else "".join(traceback.format_exception(error)).rstrip()
        log.error("a request over %s failed: %s", protocol, details)
        return Refusal("the server failed: see its log", 500, "server_error")
    refusal = error if isinstance(error, Refusal) else Refusal(str(error))
    line = "".join(char if char.isprintable() else " " for char in str(refusal))  # it may quote the client
    log.warning("refused a request over %s (%s): %s", protocol, refusal.code, line)
    return refusal
