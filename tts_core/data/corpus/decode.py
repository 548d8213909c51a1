"""Decoding a whole recording to find its real length and content, since file headers can be wrong."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tts_core.audio.reading import open_sound
from tts_core.audio.sound import Sound, UnreadableAudio
from tts_core.base.encoding import has_surrogates
from tts_core.data.corpus.levels import measure_windows
from tts_core.data.corpus.rows import Fault

MAX_DURATION_S = 24 * 3600
MIN_SAMPLE_RATE = 2000


@dataclass(frozen=True)
class Decoded:
    sample_rate: int
    num_channels: int
    num_samples: int
    crc32: str
    windows: np.ndarray  # from `measure_windows`
    shortfall: str | None  # how the file shows that it was cut short, if it does

    @property
    def duration_s(self) -> float:
        return self.num_samples / self.sample_rate


def decode(path: Path) -> Decoded | Fault:
    if path.suffix.lower() in (".sph", ".raw"):  # Lhotse hands these names to other programs
        return Fault("unreadable audio", f"convert {path.suffix} files to WAV or FLAC")
    if ".tar/" in str(path) or has_surrogates(str(path)):
        return Fault("unusable audio path", "Lhotse needs UTF-8 names, and takes a folder named *.tar for an archive")
    try:
        if path.stat().st_size == 0:
            return Fault("empty audio file")
        with open_sound(path) as sound:
            return _scan(sound)
    except UnreadableAudio as error:
        return Fault("unreadable audio", error.reason)
    except OSError as error:
        return Fault("unreadable audio", str(error))


def _scan(sound: Sound) -> Decoded | Fault:
    if sound.sample_rate < MIN_SAMPLE_RATE:
        return Fault("unreadable audio", f"a sample rate of {sound.sample_rate} Hz cannot hold speech")
    num_samples, crc32, windows = 0, 0, []
    for block in sound.blocks():
        if not np.isfinite(block).all():
            return Fault("NaN or infinite samples")
        num_samples += len(block)
        if num_samples > MAX_DURATION_S * sound.sample_rate:
            return Fault("audio too long", f"the limit is {MAX_DURATION_S // 3600} hours")
        crc32 = zlib.crc32(block.data, crc32)
        windows.append(measure_windows(block))
    if not num_samples:
        return Fault("empty audio file")
    shape = sound.sample_rate, sound.num_channels, num_samples
    return Decoded(*shape, f"{crc32:08x}", np.concatenate(windows), sound.shortfall(num_samples))
