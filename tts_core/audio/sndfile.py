"""Decoding WAV, FLAC, MP3, Ogg and their like with libsndfile."""

import math
import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from tts_core.audio.sound import BLOCK_SAMPLES, PREROLL_S, Sound, UnreadableAudio

# libsndfile silently shortens a truncated file. Only its log has the size that the header gave.
_CORRECTED_SIZE = re.compile(r"(?m)^ *(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")
_ENDS_INSIDE_A_PAGE = re.compile(r"(?s)Last page lacks an end-of-stream bit.*Junk after the last page")
_PLACEHOLDER_BYTES = 0x7F00_0000  # programs that write to a pipe cannot know the size, and state 2 or 4 GiB
_UNKNOWN_FRAMES = 2**62
_LONG_MP3_S = 60


class _Stream(soundfile.SoundFile):
    def seekable(self) -> bool:
        """Returns False, or soundfile would seek after every block, which disturbs the MP3 decoder."""
        return False


class SndfileSound(Sound):
    def __init__(self, source: Path | BinaryIO, name: str) -> None:
        self._name, self._position = name, 0
        head, size = _after_tags(source)
        try:
            self._file = _Stream(source)
        except soundfile.LibsndfileError as error:
            raise UnreadableAudio(name, error.error_string) from error
        except TypeError as error:  # soundfile wants to be told the format of a file named *.raw
            raise UnreadableAudio(name, "a raw file does not give its format") from error
        if not soundfile.SoundFile.seekable(self._file):  # a few telephone codecs
            subtype = self._file.subtype
            self.close()
            raise UnreadableAudio(name, f"libsndfile cannot seek in {subtype} audio")
        self.sample_rate, self.num_channels = self._file.samplerate, self._file.channels
        is_mp3 = self._file.format == "MP3"
        self.stated_s = _stated_s(self._file) if not is_mp3 or _counts_its_frames(head, size) else None
        self.is_second_best = is_mp3 and (self.stated_s is None or self.stated_s > _LONG_MP3_S)
        """Whether PyAV reads this file better. libsndfile never reads an MP3 past its header's length, or its own guess
        of one, and it prints errors when it seeks in one."""

    def _pieces(self, start: int) -> Iterator[tuple[int, np.ndarray]]:
        if start >= self._file.frames:
            return
        first = max(0, start - round(PREROLL_S * self.sample_rate)) if self._file.format in ("MP3", "OGG") else start
        try:
            if first != self._position:
                self._position = self._file.seek(first)
            while len(piece := self._file.read(BLOCK_SAMPLES, dtype="float32", always_2d=True)):
                self._position += len(piece)
                yield self._position - len(piece), piece
        except soundfile.LibsndfileError as error:
            raise UnreadableAudio(self._name, error.error_string) from error

    def close(self) -> None:
        self._file.close()


def _stated_s(file: soundfile.SoundFile) -> float | None:
    if _ENDS_INSIDE_A_PAGE.search(file.extra_info):
        return math.inf
    if file.frames >= _UNKNOWN_FRAMES:
        return None
    duration_s = file.frames / file.samplerate
    if (sizes := _CORRECTED_SIZE.search(file.extra_info)) and 0 < int(sizes[2]) < int(sizes[1]) < _PLACEHOLDER_BYTES:
        return duration_s * int(sizes[1]) / int(sizes[2])
    return duration_s


def _after_tags(source: Path | BinaryIO) -> tuple[bytes, int]:
    """Returns the first bytes after any ID3v2 tag, and the number of bytes from there to the end of the file."""
    with source.open("rb") if isinstance(source, Path) else nullcontext(source) as file:
        file.seek(0)
        tag, start = file.read(10), 0
        if tag.startswith(b"ID3"):
            start = 10 + sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        file.seek(start)
        head, size = file.read(64), file.seek(0, 2) - start
        file.seek(0)
    return head, size


def _counts_its_frames(head: bytes, size: int) -> bool:
    """Returns whether an MP3 begins with a Xing header that covers it. That of joined files covers only the first."""
    header = re.search(rb"(?s)(?:Xing|Info)\0\0\0[\x03\x07\x0b\x0f].{4}(.{4})", head)  # the flags, frames and bytes
    return header is not None and size <= int.from_bytes(header[1]) + 1024  # a small tag may follow
