"""Encoding speech as it is made, for a response."""

import io
from collections.abc import Iterable, Iterator
from types import SimpleNamespace

from tts_core.audio.writing import Format, drained
from tts_core.base.errors import UserError
from tts_core.infer.request import Result
from tts_core.server.config import MAX_WHOLE_BYTES


def encode(pieces: Iterable[Result], format: Format, sample_rate: int, whole: bool = False) -> Iterator[bytes]:
    """Yields the bytes of each piece, and then those that end the stream. Any of them may be empty.

    With `whole`, all bytes come last, and the header gives the true length, which a stream's cannot.
    """
    buffer = io.BytesIO()
    with format.encoding(buffer if whole else SimpleNamespace(write=buffer.write), sample_rate) as append:
        for piece in pieces:
            append(piece.audio, piece.sample_rate)
            if whole and buffer.tell() > MAX_WHOLE_BYTES:
                raise UserError(f"the audio is over the limit of {MAX_WHOLE_BYTES:,} bytes for a whole file: stream it")
            yield b"" if whole else drained(buffer)
    yield drained(buffer)
