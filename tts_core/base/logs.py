"""Logging to the console and to files."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def log_to_console(rank: int = 0) -> None:
    """Sends log messages to the console. Rank 0 shows INFO and above, and the other ranks show only warnings."""
    console = _AboveProgressBar(logging.INFO if rank == 0 else logging.WARNING)
    logger = logging.getLogger("tts_core")
    logger.handlers = [console]
    logger.setLevel(logging.INFO)
    logger.propagate = False


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Also appends every message to `path`, including the DEBUG messages that the console leaves out."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler, logger = logging.FileHandler(path, encoding="utf-8"), logging.getLogger("tts_core")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
