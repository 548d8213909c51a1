"""Reading recordings of any format and length: in blocks, or a part at a time. Nothing here imports torch."""

import os
import threading
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tts_core.audio.media import MediaSound
from tts_core.audio.sndfile import SndfileSound
from tts_core.audio.sound import Sound, UnreadableAudio

# Opening a long MP4 reads its whole index, and the first seek in an MP3 scans the file up to that point. So files stay
# open once a late part has been read.
_LATE_S = 60
_MAX_KEPT_OPEN = 64
_kept_open: dict[tuple[Path, int, int], Sound] = {}
_kept_open_lock = threading.Lock()


def open_sound(source: Path | BinaryIO, name: str | None = None) -> closing[Sound]:
    """Opens a recording for a `with` block, by its content: with libsndfile if that can read it, or else with PyAV."""
    name = name or str(source)
    stated_s: float | None = None
    try:
        sound = SndfileSound(source, name)
        if not sound.is_second_best:
            return closing(sound)
        stated_s = sound.stated_s
        sound.close()
    except UnreadableAudio:
        pass
    except OSError as error:
        raise UnreadableAudio(name, error.strerror or str(error)) from error
    return closing(MediaSound(source, name, stated_s))


def read_part(path: Path, start_s: float, duration_s: float) -> tuple[np.ndarray, int]:
    """Returns a part of a recording as [samples, channels], and its sample rate. It is shorter if the file ends."""
    status = path.stat()
    key = (path, status.st_mtime_ns, status.st_size)
    with _kept_open_lock:
        kept = _kept_open.pop(key, None)  # so that no other thread moves in the file meanwhile
    sound = kept or open_sound(path).__enter__()
    unwanted = [sound]
    try:
        samples = sound.read(round(start_s * sound.sample_rate), round(duration_s * sound.sample_rate))
        if kept or start_s > _LATE_S:
            unwanted = _keep_open(key, sound)
    finally:
        for each in unwanted:
            each.close()
    return samples, sound.sample_rate


def mono(samples: np.ndarray) -> np.ndarray:
    """Returns the mean of the channels of [samples, channels]. NumPy's `mean` is slow on so short an axis."""
    return sum(samples.T[1:], samples.T[0]) / np.float32(samples.shape[1])


def _keep_open(key: tuple[Path, int, int], sound: Sound) -> list[Sound]:
    """Stores an open file, and returns those that have to make room for it."""
    with _kept_open_lock:
        if _kept_open.setdefault(key, sound) is not sound:
            return [sound]
        return [_kept_open.pop(oldest) for oldest in list(_kept_open)[:-_MAX_KEPT_OPEN]]


def _forget_open_files() -> None:
    """A forked loader worker would share each file's position with its parent."""
    _kept_open.clear()
    _kept_open_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_kept_open_lock.acquire, after_in_parent=_kept_open_lock.release, after_in_child=_forget_open_files
    )
