"""Where messages go."""

import logging
import sys
from pathlib import Path

from tqdm import tqdm


class _AboveProgressBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def log_to_console(rank: int = 0) -> None:
    """Rank 0 tells the story; the others speak only to warn."""
    console = _AboveProgressBar(logging.INFO if rank == 0 else logging.WARNING)
    logger = logging.getLogger("tts_core")
    logger.handlers = [console]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def log_to_file(path: Path) -> logging.Handler:
    """Also append every message to `path`, until the returned handler is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handler = logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.getLogger("tts_core").addHandler(handler)
    return handler
