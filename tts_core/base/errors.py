"""Errors that the user can fix, and how they are shown."""

import importlib
import os
import select
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from tqdm import tqdm

_STDOUT = 1


class UserError(Exception):
    """An error in the user's input, shown without a traceback. Its message names the file, the place and the fix."""


@contextmanager
def short_errors() -> Iterator[None]:
    """Turns a UserError or an OSError into one message and a non-zero exit status."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()  # a failure at exit could no longer be caught
    except (UserError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _has_lost_its_reader():
            os.dup2(os.open(os.devnull, os.O_WRONLY), _STDOUT)
            raise SystemExit(141) from None  # quietly and with SIGPIPE's status, as any program before `| head`
        tqdm.write(f"error: {error}", file=sys.stderr)  # printed above any progress bar that is still open
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def _has_lost_its_reader() -> bool:
    """Tells a closed standard output from other broken pipes, such as a worker's, which are faults to report."""
    poll = select.poll()
    poll.register(_STDOUT, select.POLLERR | select.POLLHUP)
    return bool(poll.poll(0))


def first_line(error: BaseException) -> str:
    """Returns the first line of an exception's message, for quoting in a short error."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or raises an error that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        # With this Python, pip finds tts-core installed, and fetches only what the extra adds.
        raise UserError(f"{error.name} is not installed: run {pip_command(f'tts-core[{extra}]')}") from error


def pip_command(*requirements: str) -> str:
    """The shell command that installs packages for this Python."""
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])
