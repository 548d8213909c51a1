"""An open recording, whichever library decodes it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from tts_core.base.errors import UserError

BLOCK_SAMPLES = 1 << 16
PREROLL_S = 1.0
"""A lossy codec's frames depend on earlier ones, so after a seek this much is decoded and dropped."""
_MAX_MISSING_S, _MAX_MISSING_SHARE = 0.15, 0.05  # headers are often wrong by a few frames


class UnreadableAudio(UserError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)  # both are arguments, so that the error can pass between processes
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"cannot read {self.name} as audio: {self.reason}"


class Sound(ABC):
    """Its methods return float32 arrays [samples, channels], and raise UnreadableAudio where the file is damaged."""

    sample_rate: int
    num_channels: int
    stated_s: float | None
    """The duration that the file claims, which a truncated file does not reach. It is None if the file makes no claim,
    and infinite if the file only shows that its end is missing."""

    @abstractmethod
    def _pieces(self, start: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yields consecutive pieces with the index of each one's first sample, beginning at `start` or before it."""

    @abstractmethod
    def close(self) -> None: ...

    def blocks(self, start: int = 0, count: int | None = None) -> Iterator[np.ndarray]:
        """Yields up to `count` samples from sample `start` on. Every block but the last has BLOCK_SAMPLES."""
        end = math.inf if count is None else start + count
        held: list[np.ndarray] = []
        num_held = 0
        for first, piece in self._pieces(start):
            if len(wanted := piece[max(start - first, 0) : int(min(end - first, len(piece)))]):
                held.append(wanted)
                num_held += len(wanted)
            while num_held >= BLOCK_SAMPLES:
                joined = held[0] if len(held) == 1 else np.concatenate(held)
                yield np.ascontiguousarray(joined[:BLOCK_SAMPLES])
                num_held -= BLOCK_SAMPLES
                held = [joined[BLOCK_SAMPLES:]] if num_held else []
            if first + len(piece) >= end:
                break
        if held:
            yield np.ascontiguousarray(np.concatenate(held))

    def read(self, start: int = 0, count: int | None = None) -> np.ndarray:
        """Returns `count` samples from sample `start` on, or fewer where the recording ends."""
        return np.concatenate([np.empty((0, self.num_channels), np.float32), *self.blocks(start, count)])

    def shortfall(self, num_samples: int) -> str | None:
        """Says how the file shows that it was cut short, given the number of samples that it really holds."""
        duration_s, stated_s = num_samples / self.sample_rate, self.stated_s or 0
        if stated_s == math.inf:
            return f"it breaks off after {duration_s:.2f} s"
        if stated_s - duration_s > max(_MAX_MISSING_S, _MAX_MISSING_SHARE * stated_s):
            return f"it holds {duration_s:.2f} s of the {stated_s:.2f} s that its header gives"
        return None
