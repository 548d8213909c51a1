"""Decoding M4A, the sound of video files and whatever else libsndfile lacks, with PyAV."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np

from tts_core.audio.sound import BLOCK_SAMPLES, PREROLL_S, Sound, UnreadableAudio

# Only formats that hold their own sound. FFmpeg would also follow a playlist to other files and to servers.
_FORMATS = "mov,matroska,aac,mp3,ogg,wav,w64,aiff,caf,flac,asf,avi,flv,mpeg,mpegts,amr,ac3,eac3,ape,wv"
_JITTER_S = 0.05  # a frame's timestamp may be this far from the count of the samples before it
_MAX_OVERLAP_S = 1.0
_MAX_INDEX_BYTES = 1 << 27  # a day of MP3 frames. With FFmpeg's default, each seek in a long MP3 takes seconds
_MAX_BAD_PACKETS = 50  # in a row, which is about a second. A tag between two MP3 frames also makes a bad packet


class MediaSound(Sound):
    """The first sound track, on a player's clock: where the timestamps leave a gap, there is silence.

    A time therefore means the same to a subtitle, to a seek and to a count of the samples from the start.
    """

    def __init__(self, source: Path | BinaryIO, name: str, stated_s: float | None = None) -> None:
        self._source, self._name = source, name
        with self._errors():
            self._open()
            try:
                frames = self._frames(None)
                if (first := next(frames, None)) is None:
                    raise UnreadableAudio(name, "its sound track has nothing that can be decoded")
            except BaseException:
                self.close()
                raise
        self._origin_s = min(max(self._container.start_time or 0, 0) / av.time_base, first.time or 0)
        # Only a decoded frame is reliable: the header of HE-AAC gives half the rate, and may give half the channels.
        self.sample_rate, self.num_channels = first.sample_rate, first.layout.nb_channels
        self.stated_s = stated_s or self._stated_s()
        self._unread: Iterator[av.AudioFrame] | None = chain([first], frames)

    def close(self) -> None:
        self._container.close()

    def _open(self) -> None:
        if not isinstance(self._source, Path):
            self._source.seek(0)
        source = str(self._source.absolute()) if isinstance(self._source, Path) else self._source
        options = {"format_whitelist": _FORMATS, "indexmem": str(_MAX_INDEX_BYTES)}
        self._container = av.open(source, "r", container_options=options, metadata_errors="ignore")
        if not self._container.streams.audio or not self._container.streams.audio[0].codec_context:
            self.close()
            raise UnreadableAudio(self._name, "it has no sound track that can be decoded")
        self._stream = self._container.streams.audio[0]

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except av.FFmpegError as error:
            raise UnreadableAudio(self._name, f"it is damaged, or in an unknown format ({error.strerror})") from error

    def _stated_s(self) -> float | None:
        """Only MP4 and Matroska record a duration. For other formats, FFmpeg estimates one from the file's size."""
        kind, stream = self._container.format.name, self._stream
        if "mp4" in kind and stream.duration:
            return float(stream.duration * stream.time_base)
        if "matroska" in kind and (clock := re.match(r"(\d+):(\d+):(\d+\.\d+)", stream.metadata.get("DURATION", ""))):
            return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) - self._origin_s
        return None

    def _frames(self, from_s: float | None) -> Iterator[av.AudioFrame]:
        """Decodes from the current position. A seek lands on a video key frame, so packets may need skipping."""
        num_bad = 0
        for packet in self._container.demux(self._stream):
            if from_s is not None:
                if packet.pts is not None and packet.pts * packet.time_base - self._origin_s < from_s:
                    continue
                from_s = None
            try:
                frames, num_bad = packet.decode(), 0
            except av.FFmpegError:
                frames, num_bad = [], num_bad + 1
                if num_bad > _MAX_BAD_PACKETS:
                    raise
            yield from frames

    def _frames_before(self, start_s: float) -> tuple[int, Iterator[av.AudioFrame]]:
        """Returns frames that begin well before `start_s`, and the sample at which they begin."""
        unread, self._unread = self._unread, None
        from_s = start_s - PREROLL_S
        for margin_s in (0, 30):  # the sound may be stored some way ahead of the picture that a seek finds
            if from_s - margin_s > 0:
                unread = None
                self._container.seek(round((self._origin_s + from_s - margin_s) * av.time_base))
                frames = self._frames(from_s)
                first = next(frames, None)
                if first and first.time is not None and first.time - self._origin_s < start_s - PREROLL_S / 2:
                    return round((first.time - self._origin_s) * self.sample_rate), chain([first], frames)
        if unread is None:  # a seek to the start would not drop the encoder's priming samples
            self.close()
            self._open()
        return 0, unread or self._frames(None)

    def _pieces(self, start: int) -> Iterator[tuple[int, np.ndarray]]:
        rate = self.sample_rate
        with self._errors():
            position, frames = self._frames_before(start / rate)
            for frame in frames:
                piece = self._samples(frame)
                gap = 0 if frame.time is None else round((frame.time - self._origin_s) * rate) - position
                if gap < -_MAX_OVERLAP_S * rate:
                    raise UnreadableAudio(self._name, f"its clock goes back at {position / rate:.0f} s: convert it")
                if gap > (_JITTER_S if position else 0.001) * rate:
                    for first in range(position, position + gap, BLOCK_SAMPLES):
                        size = min(BLOCK_SAMPLES, position + gap - first)
                        yield first, np.zeros((size, self.num_channels), np.float32)
                    position += gap
                elif gap < -_JITTER_S * rate:
                    piece = piece[-gap:]
                yield position, piece
                position += len(piece)

    def _samples(self, frame: av.AudioFrame) -> np.ndarray:
        if frame.sample_rate != self.sample_rate:
            raise UnreadableAudio(self._name, "its sample rate changes on the way: convert it")
        samples = frame.to_ndarray()
        samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
        if samples.dtype.kind != "f":
            samples = samples / 2 ** (frame.format.bits - 1) - (samples.dtype.kind == "u")
        if samples.shape[1] != self.num_channels:  # as where a broadcast changes between stereo and surround
            samples = samples.mean(axis=1, keepdims=True).repeat(self.num_channels, axis=1)
        return samples.astype(np.float32, copy=False)
