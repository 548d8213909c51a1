"""An on-disk cache of ASR transcripts, so that unchanged reference audio is recognised only once."""

import hashlib
import logging

from torch import Tensor

from tts_core.base.files import atomic_path, cache_home
from tts_core.evaluate.recognizer import Recognizer

_MAX_ENTRY_BYTES = 2**20  # far more than the transcript of an hour of speech

log = logging.getLogger(__name__)


class TranscriptCache:
    """Keeps one file per recording, so that jobs can share the cache without a lock. A failure is only a cache miss."""

    def __init__(self, recognizer_fingerprint: str) -> None:
        self.folder = cache_home() / "tts-core" / "transcripts"
        self._fingerprint, self._is_writable = recognizer_fingerprint, True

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
                "cannot keep transcripts in %s (%s), so the next run will recognise them again: "
                "set XDG_CACHE_HOME to another folder, or pass --cache False",
                self.folder,
                error.strerror,
            )

    def _key(self, audio: Tensor) -> str:
        return hashlib.sha256(self._fingerprint.encode() + audio.numpy().tobytes()).hexdigest()


def open_cache(recognizer: Recognizer) -> TranscriptCache | None:
    try:
        return TranscriptCache(recognizer.fingerprint())
    except (OSError, RuntimeError) as error:  # RuntimeError: the user has no home folder, as in some containers
        log.warning("no transcripts are kept: %s", error)
        return None


def _entry(key: str, text: str) -> bytes:
    """Returns the content of a cache file. The checksum also covers the key, so a renamed entry is rejected."""
    checksum = hashlib.sha256(f"{key}{text}".encode()).hexdigest()
    return f"{checksum}\n{text}".encode()
