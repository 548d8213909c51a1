"""Encoding speech piece by piece, without clipping, into a file or a stream.

It goes through FFmpeg, since libsndfile has no AAC, and must seek back to its headers. Vorbis is the
exception: PyAV comes without libvorbis.
"""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import soundfile
from torch import Tensor

from tts_core.audio.resampling import resample
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path

SAMPLE_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
TELEPHONE_RATE = 8000
_MAX_WAV_BYTES = 2**32 - 1024  # its header counts in 32 bits
_VORBIS_BLOCK = 2**14  # libvorbis puts a whole write on the stack
# Without these, FFmpeg holds back 32 kB, and up to a second of Ogg. The last leaves its name out of the headers.
_OPTIONS = {"flush_packets": "1", "page_duration": "100000", "fflags": "bitexact"}


@dataclass(frozen=True)
class Codec:
    name: str
    encoder: str
    bits_per_sample: float = 0
    """The bit rate of a lossy encoder, over the sample rate."""
    ceiling: float = 1.0
    """The highest level that comes back unclipped. A lossy decoder overshoots the peaks that were encoded."""
    sample_rates: tuple[int, ...] = SAMPLE_RATES

    def check(self, sample_rate: int | None) -> None:
        if sample_rate is not None and sample_rate not in self.sample_rates:
            rates = ", ".join(map(str, self.sample_rates))
            raise UserError(f"the sample rate of {self.name} must be one of {rates}, not {sample_rate}")

    def rate_for(self, model_rate: int) -> int:
        """Returns the sample rate to use when none was asked for."""
        if self is MU_LAW:
            return TELEPHONE_RATE
        if not self.bits_per_sample:
            return model_rate
        return next((rate for rate in self.sample_rates if rate >= model_rate), self.sample_rates[-1])

    def prepare(self, audio: Tensor, sample_rate: int, new_rate: int) -> Tensor:
        """Resamples `audio` [samples], and then scales it down if it would clip, since resampling moves the peaks."""
        return limit_peak(resample(audio.detach().float().cpu(), sample_rate, new_rate), self.ceiling)


PCM = Codec("PCM", "pcm_s16le")
MU_LAW = Codec("µ-law", "pcm_mulaw", ceiling=0.98)
VORBIS = Codec("Vorbis", "VORBIS", ceiling=0.75)


class Format(NamedTuple):
    codec: Codec
    muxer: str
    media_type: str

    @contextmanager
    def encoding(self, sink: Any, rate: int) -> Iterator[Callable[[Tensor, int], None]]:
        """Yields a function that takes audio [samples] with its sample rate, and writes it to `sink` at `rate`.

        The header gives the true length only if the sink can seek.
        """

        def append(audio: Tensor, sample_rate: int) -> None:
            if len(samples := self.codec.prepare(audio, sample_rate, rate)):
                write(samples.contiguous())

        with (_by_libsndfile if self.codec is VORBIS else _by_ffmpeg)(self, sink, rate) as write:
            yield append


@contextmanager
def _by_ffmpeg(format: Format, sink: Any, rate: int) -> Iterator[Callable[[Tensor], None]]:
    position = 0

    def write(samples: Tensor) -> None:
        nonlocal position
        frame = av.AudioFrame.from_ndarray(samples.numpy()[None], "flt", "mono")
        frame.sample_rate, frame.pts = rate, position
        position += len(samples)
        container.mux(stream.encode(frame))

    container = av.open(sink, "w", format.muxer, container_options=_OPTIONS)
    try:
        stream = container.add_stream(format.codec.encoder, rate, layout="mono")
        stream.bit_rate = round(format.codec.bits_per_sample * rate)
        container.start_encoding()
        yield write
        container.mux(stream.encode(None))
    except BaseException:
        with suppress(av.FFmpegError):  # closing fails too after the sink has, and would hide the cause
            container.close()
        raise
    container.close()


@contextmanager
def _by_libsndfile(format: Format, sink: Any, rate: int) -> Iterator[Callable[[Tensor], None]]:
    """It writes through a buffer, since it wants a file that can seek, and would swallow the sink's errors."""
    buffer = io.BytesIO()

    def write(samples: Tensor) -> None:
        for block in samples.split(_VORBIS_BLOCK):
            file.write(block.numpy())
        sink.write(drained(buffer))

    with soundfile.SoundFile(buffer, "w", rate, 1, format.codec.encoder, format=format.muxer) as file:
        yield write
    sink.write(drained(buffer))


def drained(buffer: io.BytesIO) -> bytes:
    """Empties the buffer, and returns what it held."""
    data = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return data


FORMATS = {
    "wav": Format(PCM, "wav", "audio/wav"),
    "flac": Format(Codec("FLAC", "flac"), "flac", "audio/flac"),
    "mp3": Format(Codec("MP3", "libmp3lame", 4, 0.75), "mp3", "audio/mpeg"),
    "opus": Format(Codec("Opus", "libopus", 2, 0.75, (8000, 12000, 16000, 24000, 48000)), "ogg", "audio/ogg"),
    "ogg": Format(VORBIS, "ogg", "audio/ogg"),
    "aac": Format(Codec("AAC", "aac", 3, 0.75), "adts", "audio/aac"),
    "pcm": Format(PCM, "s16le", "audio/pcm"),
    "ulaw": Format(MU_LAW, "mulaw", "audio/basic"),
}
SUFFIXES = {f".{name}": format for name, format in FORMATS.items()}


def limit_peak(audio: Tensor, ceiling: float = 1.0) -> Tensor:
    """Scales `audio` down if its peak is above `ceiling`."""
    return audio / (audio.abs().max() / ceiling).clamp(min=1) if len(audio) else audio


class AudioFile:
    """A mono file in the format that its suffix names. The settings are checked before there is any audio to lose."""

    def __init__(self, path: Path, sample_rate: int | None = None, mu_law: bool = False) -> None:
        self.path, self._sample_rate = path, sample_rate
        self._format = SUFFIXES.get(path.suffix.lower(), FORMATS["wav"])
        if mu_law:
            if self._format.muxer not in ("wav", "mulaw"):
                raise UserError(f"{path.suffix[1:]} cannot hold µ-law: use wav or ulaw")
            self._format = self._format._replace(codec=MU_LAW)
        self._format.codec.check(sample_rate)

    @contextmanager
    def writing(self, model_rate: int) -> Iterator[Callable[[Tensor], None]]:
        """Yields a function that appends audio [samples] at `model_rate`. The file appears if the block succeeds."""
        rate = self._sample_rate or self._format.codec.rate_for(model_rate)

        def append(audio: Tensor) -> None:
            encode(audio, model_rate)
            file.flush()
            if self._format.muxer == "wav" and file.seekable() and file.tell() > _MAX_WAV_BYTES:
                raise UserError(f"{self.path} would pass the 4 GiB that a WAV file can hold: write .flac instead")

        with self._opened() as file, self._format.encoding(file, rate) as encode:
            yield append

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        with atomic_path(self.path) as partial, partial.open("wb") as file:
            yield file


class StandardOutput(AudioFile):
    """Each piece is passed on at once, so that a player can start."""

    def __init__(self, format: str, sample_rate: int | None = None, mu_law: bool = False) -> None:
        super().__init__(Path(f"output.{format}"), sample_rate, mu_law)

    @contextmanager
    def _opened(self) -> Iterator[BinaryIO]:
        yield sys.stdout.buffer
