"""How a failed request is described to its client."""

import logging
import traceback

from tts_core.base.errors import UserError

log = logging.getLogger(__name__)


class Refusal(UserError):
    """A request that is not served, with its HTTP status, a code for programs, and the field at fault."""

    def __init__(self, message: str, status: int = 400, code: str = "invalid_value", field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.field = status, code, field


def as_refusal(error: Exception) -> Refusal:
    """Returns what a client is told of `error`. The details of an unexpected one go to the log only."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, UserError):
        return Refusal(str(error))
    if isinstance(error, TimeoutError):
        return Refusal("the client was silent for too long", 408, "timeout")
    log.error("a request failed: %s", "".join(traceback.format_exception(error)).rstrip())
    return Refusal("the server failed: see its log", 500, "server_error")
