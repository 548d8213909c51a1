"""Shuffling and splitting more cuts than fit in memory, with the same result as `splits`."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

import numpy as np
from lhotse.cut.set import deserialize_cut

from tts_core.base.files import writing
from tts_core.base.seeds import derive_seed
from tts_core.data.manifests import Manifest, Summary, manifest_path, write_cuts, write_lines
from tts_core.data.splits import split_cuts, text_key
from tts_core.runtime.progress import with_progress

_NUM_BUCKETS = 64
_KEY_DIGITS = 16
_CANDIDATES_PER_CUT = 20  # enough if one text in 20 is an ordinary sentence


def write_splits(pieces: Sequence[Manifest], output_dir: Path, num_valid: int, num_test: int, scratch: Path) -> None:
    """Writes the train, valid and test manifests of the cuts in `pieces`.

    Of the ordinary sentences, `split_cuts` holds out those with the lowest hashes, so it is given only low ones.
    """

    def rows(title: str) -> Iterator[tuple[Summary, bytes]]:
        return (row for piece in with_progress(pieces, len(pieces), "pieces", title) for row in piece.summaries())

    hashes = np.fromiter((derive_seed(0, text_key(cut.text)) for cut, _ in rows("Choosing")), np.int64)
    is_candidate = np.isin(hashes, np.unique(hashes)[: _CANDIDATES_PER_CUT * (num_valid + num_test)])
    lines = (line for piece in pieces for line in piece.lines())
    candidates = (deserialize_cut(json.loads(line)) for line in compress(lines, is_candidate))
    splits = split_cuts(candidates, num_valid, num_test)
    held_out = {cut.id for split in ("valid", "test") for cut in splits[split]}
    train = ((cut.id, line) for cut, line in rows("Shuffling") if cut.id not in held_out)
    write_shuffled(manifest_path(output_dir, "train"), train, scratch)
    for split in ("valid", "test"):
        write_cuts(manifest_path(output_dir, split), splits[split])


def write_shuffled(path: Path, cuts: Iterable[tuple[str, bytes]], scratch: Path) -> None:
    """Writes cuts, given as ids with their lines, in the order of `shuffled`. They are sorted through `scratch`."""
    buckets = [scratch / f"bucket-{number}" for number in range(_NUM_BUCKETS)]
    with writing(scratch), ExitStack() as stack:
        files = [stack.enter_context(bucket.open("wb")) for bucket in buckets]
        for name, line in cuts:
            key = derive_seed(0, name)
            files[key * _NUM_BUCKETS >> 63].write(b"%0*x%s" % (_KEY_DIGITS, key, line))
    shown = with_progress(buckets, len(buckets), "parts", f"Writing {path.name}")
    in_order = (line for bucket in shown for line in sorted(bucket.read_bytes().splitlines(keepends=True)))
    write_lines(path, (line[_KEY_DIGITS:] for line in in_order))
