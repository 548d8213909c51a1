"""An on-disk cache of transcripts and acoustic measures, so that unchanged reference audio is scored only once."""

import hashlib
import logging
import os
from collections.abc import Callable

from torch import Tensor

from tts_core.base.files import atomic_path, cache_home

_MAX_ENTRY_BYTES = 2**20  # far more than the transcript of an hour of speech

log = logging.getLogger(__name__)


class AudioCache:
    """Keeps one file per recording, so that jobs can share the cache without a lock. A failure is only a cache miss."""

    def __init__(self, kind: str, fingerprint: str) -> None:
        """`kind` names the folder, and `fingerprint` stands for all but the audio that determines an entry."""
        self.folder = cache_home() / "tts-core" / kind
        self._fingerprint, self._is_writable = fingerprint, True

    def get(self, audio: Tensor) -> str | None:
        key = self._key(audio)
        try:
            with (self.folder / key).open("rb") as file:
                entry = file.read(_MAX_ENTRY_BYTES)
        except OSError:
            return None
        text = entry.partition(b"\n")[2].decode(errors="replace")
        return text if entry == _entry(key, text) else None

    def put(self, audio: Tensor, text: str) -> None:
        if not self._is_writable:
            return
        key = self._key(audio)
        try:
            with atomic_path(self.folder / key) as partial:
                partial.write_bytes(_entry(key, text))
        except OSError as error:
            self._is_writable = False
            log.warning(
                "cannot keep %s in %s (%s), so the next run will compute them again: "
                "set XDG_CACHE_HOME to another folder, or pass --cache False",
                self.folder.name,
                self.folder,
                os.strerror(error.errno) if error.errno else error,
            )

    def _key(self, audio: Tensor) -> str:
        return hashlib.sha256(self._fingerprint.encode() + audio.numpy().tobytes()).hexdigest()


def open_cache(kind: str, fingerprint: Callable[[], str]) -> AudioCache | None:
    try:
        return AudioCache(kind, fingerprint())
    except (OSError, RuntimeError) as error:  # RuntimeError: the user has no home folder, as in some containers
        log.warning("no %s are kept: %s", kind, error)
        return None


def _entry(key: str, text: str) -> bytes:
    """Returns the content of a cache file. The checksum also covers the key, so a renamed entry is rejected."""
    checksum = hashlib.sha256(f"{key}{text}".encode()).hexdigest()
    return f"{checksum}\n{text}".encode()
