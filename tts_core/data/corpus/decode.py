"""Decoding a whole recording to find its real length and content, since file headers can be wrong."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from tts_core.base.encoding import has_surrogates
from tts_core.data.corpus.rows import Fault

MAX_DURATION_S = 24 * 3600
SILENCE = 1e-4  # -80 dBFS, just above the dither of a 16-bit file
_WINDOW = 1024


@dataclass(frozen=True)
class Decoded:
    sample_rate: int
    num_channels: int
    num_samples: int
    crc32: str
    audible: bytes  # for each window of samples, whether the channels' mean rises above silence
    quietness: bytes  # for each window, how many dB the RMS of the channels' mean is below full scale, without any DC

    def level_dbfs(self, start: int, end: int) -> int:
        """Returns the level of the loudest window between two samples."""
        return -min(self.quietness[start // _WINDOW : -(-end // _WINDOW)])

    def is_silent(self, start: int, end: int) -> bool:
        return not any(self.audible[start // _WINDOW : -(-end // _WINDOW)])


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Returns False, or soundfile would seek after every block, which disturbs the MP3 decoder."""
        return False


def decode(path: Path) -> Decoded | Fault:
    if re.search(r"(?i:\.sph|\.raw)$|\.(mp4|m4a|m4b)$", path.name):  # Lhotse hands these names to other programs
        return Fault("unreadable audio", f"convert {path.suffix} files to WAV or FLAC")
    if ".tar/" in str(path) or has_surrogates(str(path)):
        return Fault("unusable audio path", "Lhotse needs UTF-8 names, and takes a folder named *.tar for an archive")
    try:
        if path.stat().st_size == 0:
            return Fault("empty audio file")
        with _Stream(path) as file:
            if not soundfile.SoundFile.seekable(file):  # a few telephone codecs, which Lhotse cannot load
                return Fault("unreadable audio", f"convert {file.subtype} audio to PCM WAV or FLAC")
            return _scan(file)
    except soundfile.LibsndfileError as error:
        return Fault("unreadable audio", error.error_string)
    except OSError as error:
        return Fault("unreadable audio", str(error))


def _scan(file: soundfile.SoundFile) -> Decoded | Fault:
    num_samples, crc32, audible, quietness = 0, 0, bytearray(), bytearray()
    while len(block := file.read(64 * _WINDOW, dtype="float32", always_2d=True)):
        if not np.isfinite(block).all():
            return Fault("NaN or infinite samples")
        num_samples += len(block)
        if num_samples > MAX_DURATION_S * file.samplerate:
            return Fault("audio too long", f"the limit is {MAX_DURATION_S // 3600} hours")
        crc32 = zlib.crc32(block.data, crc32)
        mono = block.mean(axis=1, dtype=np.float64)
        peaks = np.maximum.reduceat(np.abs(mono), np.arange(0, len(block), _WINDOW))
        rms = np.pad(mono, (0, -len(mono) % _WINDOW), mode="edge").reshape(-1, _WINDOW).std(axis=1)
        quietness += np.round(-20 * np.log10(rms.clip(1e-6, 1))).astype(np.uint8).tobytes()
        audible += (peaks > SILENCE).tobytes()
    if not num_samples:
        return Fault("empty audio file")
    return Decoded(file.samplerate, file.channels, num_samples, f"{crc32:08x}", bytes(audible), bytes(quietness))
