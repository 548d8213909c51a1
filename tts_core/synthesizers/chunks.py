"""Batches of the chunks into which long requests are split."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

Chunk = TypeVar("Chunk")
Made = TypeVar("Made")


def map_chunks(
    work: Callable[[Sequence[Chunk]], Sequence[Made]], chunks: Sequence[Sequence[Chunk]], min_batch_size: int = 4
) -> list[list[Made]]:
    """Applies `work` to the chunks of all requests in batches, and returns the results grouped by request.

    A batch holds one chunk per request or `min_batch_size` chunks, whichever is more, so that the chunks of a single
    long text are batched too.
    """
    flat, size = [chunk for own in chunks for chunk in own], max(len(chunks), min_batch_size)
    made = (each for first in range(0, len(flat), size) for each in work(flat[first : first + size]))
    return [list(islice(made, len(own))) for own in chunks]
