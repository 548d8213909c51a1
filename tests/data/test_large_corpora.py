import random

import pytest
from lhotse import MonoCut, SupervisionSegment

from tts_core.base.files import write_text
from tts_core.data import jobs
from tts_core.data.large_splits import write_splits
from tts_core.data.manifests import Manifest, manifest_path, read_cuts, write_cuts
from tts_core.data.splits import split_cuts


def cuts_of(texts, rng):
    durations = (rng.choice([0.1, 2.0, 5.0, 9.0, 70.0]) for _ in texts)
    return [
        MonoCut(f"u{number}", 0, seconds, 0, [SupervisionSegment(f"u{number}", "", 0, seconds, text=text)])
        for number, (text, seconds) in enumerate(zip(texts, durations, strict=True))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_splitting_in_pieces_equals_splitting_in_memory(tmp_path, seed):
    rng = random.Random(seed)
    words = ["one", "Two", "two,", "三", "four\u2028", "five\r"]
    cuts = cuts_of([" ".join(rng.choices(words, k=rng.randint(1, 6))) for _ in range(900)], rng)
    pieces = [Manifest(tmp_path / f"{first}.gz") for first in range(3)]
    for piece, own in zip(pieces, jobs.in_pieces(cuts, 300), strict=True):
        write_cuts(piece.path, own)
    write_splits(pieces, tmp_path, 3, 4, tmp_path)
    for split, expected in split_cuts(cuts, 3, 4).items():
        assert list(read_cuts(manifest_path(tmp_path, split))) == expected


def test_a_held_manifest_stays_as_it_was_for_several_readers(tmp_path):
    cuts = cuts_of([random.Random(number).randbytes(99).hex() for number in range(300)], random.Random(0))
    write_cuts(tmp_path / "cuts.jsonl.gz", cuts)
    with read_cuts(tmp_path / "cuts.jsonl.gz").held() as held:
        write_cuts(tmp_path / "cuts.jsonl.gz", cuts[:1])
        assert list(zip(held, held, strict=True)) == list(zip(cuts, cuts, strict=True))


def write_number(number, path):
    write_text(path, str(number))


def test_pieces_that_other_processes_make_come_in_order(tmp_path, warm_jobs):
    paths = jobs.make_files(write_number, range(20), "", tmp_path, num_jobs=2)
    assert [int(path.read_text()) for path in paths] == list(range(20))
