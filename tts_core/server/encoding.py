"""Encoding speech as it is made. It goes through FFmpeg, since libsndfile has no AAC, and seeks back to its headers."""

import io
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import NamedTuple

import av

from tts_core.audio.writing import AAC, MP3, MU_LAW, OPUS, PCM, Codec
from tts_core.base.errors import UserError
from tts_core.infer.request import Result
from tts_core.server.config import MAX_WHOLE_BYTES


class Format(NamedTuple):
    codec: Codec
    media_type: str
    muxer: str
    encoder: str
    bits_per_sample: float = 0
    """The bit rate of a lossy encoder, over the sample rate."""


FORMATS = {
    "mp3": Format(MP3, "audio/mpeg", "mp3", "libmp3lame", 4),
    "opus": Format(OPUS, "audio/ogg", "ogg", "libopus", 2),
    "aac": Format(AAC, "audio/aac", "adts", "aac", 3),
    "flac": Format(PCM, "audio/flac", "flac", "flac"),
    "wav": Format(PCM, "audio/wav", "wav", "pcm_s16le"),
    "pcm": Format(PCM, "audio/pcm", "s16le", "pcm_s16le"),
    "ulaw": Format(MU_LAW, "audio/basic", "mulaw", "pcm_mulaw"),
}
# Without these, FFmpeg holds back 32 kB, and up to a second of Ogg. The last leaves its name out of the headers.
_OPTIONS = {"flush_packets": "1", "page_duration": "100000", "fflags": "bitexact"}


def encode(pieces: Iterable[Result], format: Format, sample_rate: int, whole: bool = False) -> Iterator[bytes]:
    """Yields the bytes of each piece, and then those that end the stream. Any of them may be empty.

    With `whole`, all bytes come last, and the header gives the true length, which a stream's cannot.
    """
    buffer = io.BytesIO()

    def taken() -> bytes:
        data = buffer.getvalue()
        buffer.seek(0)
        buffer.truncate()
        return data

    sink = buffer if whole else SimpleNamespace(write=buffer.write)
    with av.open(sink, "w", format.muxer, container_options=_OPTIONS) as container:
        stream = container.add_stream(format.encoder, sample_rate, layout="mono")
        stream.bit_rate, position = round(format.bits_per_sample * sample_rate), 0
        for piece in pieces:
            samples = format.codec.prepare(piece.audio, piece.sample_rate, sample_rate)
            frame = av.AudioFrame.from_ndarray(samples.contiguous().numpy()[None], "flt", "mono")
            frame.sample_rate, frame.pts = sample_rate, position
            position += len(samples)
            container.mux(stream.encode(frame))
            if whole and buffer.tell() > MAX_WHOLE_BYTES:
                raise UserError(f"the audio is over the limit of {MAX_WHOLE_BYTES:,} bytes for a whole file: stream it")
            yield b"" if whole else taken()
        container.mux(stream.encode(None))
    yield taken()
