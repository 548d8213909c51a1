"""Batches of the chunks into which long requests are split."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import TypeVar

Chunk = TypeVar("Chunk")
Made = TypeVar("Made")


def map_chunks(
    work: Callable[[Sequence[Chunk]], Sequence[Made]], chunks: Sequence[Sequence[Chunk]], min_batch_size: int
) -> list[list[Made]]:
    """For each request, what `work` makes of its `chunks`. With a minimum, those of one long text share batches."""
    flat, size = [chunk for own in chunks for chunk in own], max(len(chunks), min_batch_size)
    made = (each for first in range(0, len(flat), size) for each in work(flat[first : first + size]))
    return [list(islice(made, len(own))) for own in chunks]
