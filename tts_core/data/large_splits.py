"""Shuffling and splitting more cuts than fit in memory, with the same result as `splits`."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import compress
from pathlib import Path

import numpy as np

from tts_core.base.files import writing
from tts_core.base.seeds import derive_seed
from tts_core.data.manifests import Manifest, Summary, manifest_path, write_lines
from tts_core.data.split_history import how_to_split_anew, kept_held_out, start_split
from tts_core.data.splits import split_summaries, text_key
from tts_core.runtime.progress import with_progress

_NUM_BUCKETS = 64
_KEY_DIGITS = 16
_CANDIDATES_PER_CUT = 20  # enough if one text in 20 is an ordinary sentence

log = logging.getLogger(__name__)


def write_splits(pieces: Sequence[Manifest], output_dir: Path, num_valid: int, num_test: int, scratch: Path) -> None:
    """Writes the train, valid and test manifests of the cuts in `pieces`.

    Once a model has trained on the folder's split, the held-out cuts stay the same. They are known by their ids.
    """

    def rows(title: str) -> Iterator[tuple[Summary, bytes]]:
        return (row for piece in with_progress(pieces, len(pieces), "pieces", title) for row in piece.summaries())

    kept = kept_held_out(output_dir)
    places = {clip.id: split for clip, split in kept.items()}
    held_out: dict[str, list[tuple[Summary, bytes]]] = {"valid": [], "test": []}
    for cut, line in rows("Finding the held-out cuts") if places else ():
        if cut.id in places:
            held_out[places[cut.id]].append((cut, line))
    if held_out["valid"]:
        log.info("A model may have trained on this split, so it stays. For another, %s", how_to_split_anew(output_dir))
    else:
        kept = {}
        # Of the ordinary sentences, those with the lowest hashes are held out, so only low ones are candidates.
        hashes = np.fromiter((derive_seed(0, text_key(cut.text)) for cut, _ in rows("Choosing")), np.int64)
        is_candidate = np.isin(hashes, np.unique(hashes)[: _CANDIDATES_PER_CUT * (num_valid + num_test)])
        candidates = list(compress(rows("Holding out"), is_candidate))
        splits = split_summaries([cut for cut, _ in candidates], num_valid, num_test)
        held_out = {split: [candidates[index] for index in splits[split]] for split in held_out}
        start_split(output_dir, {split: [cut for cut, _ in own] for split, own in held_out.items()})
    texts = {clip.text for clip in kept} | {text_key(cut.text) for own in held_out.values() for cut, _ in own}
    train = ((cut.id, line) for cut, line in rows("Shuffling") if text_key(cut.text) not in texts)
    write_shuffled(manifest_path(output_dir, "train"), train, scratch)
    for split, own in held_out.items():
        in_order = sorted(own, key=lambda row: derive_seed(0, row[0].id))
        write_lines(manifest_path(output_dir, split), (line for _, line in in_order))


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
