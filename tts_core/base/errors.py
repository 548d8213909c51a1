"""Mistakes that the user can mend, and how they are shown."""

import importlib
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from tqdm import tqdm


class UserError(Exception):
    """Bad input. The message names the file, the place and the cure, and is shown without a traceback."""


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn bad input and refusals of the file system into one message and a non-zero exit."""
    try:
        yield
    except (UserError, OSError) as error:
        tqdm.write(f"error: {error}", file=sys.stderr)  # above any bar that is still open
        raise SystemExit(1) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None


def first_line(error: BaseException) -> str:
    """The gist of a library's exception, for quoting in a short message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        # With this Python, pip finds tts-core installed, and fetches only what the extra adds.
        command = shlex.join([sys.executable, "-m", "pip", "install", f"tts-core[{extra}]"])
        raise UserError(f"{error.name} is not installed: run {command}") from error
