import multiprocessing
import os
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse import MonoCut, SupervisionSegment

from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.data.config import DataConfig
from tts_core.data.crops import Cropping, first_frame
from tts_core.data.loader import Position, TrainLoader, ValidLoader
from tts_core.data.manifests import read_cuts, write_cuts
from tts_core.data.speech_batch import SpeechCollator
from tts_core.data.splits import split_cuts
from tts_core.runtime.distributed import World
from tts_core.text.tokenizer import Tokenizer


def cuts_of(durations, texts=None):
    return [
        MonoCut(f"c{n}", 0, duration, 0, [SupervisionSegment(f"c{n}", "r", 0, duration, text=texts and texts[n])])
        for n, duration in enumerate(durations)
    ]


def one_epoch(loader, world, epoch=1, start=Position()):  # noqa: B008
    with closing(loader.epochs(world, 0, epoch, start)) as epochs:
        return list(next(epochs))


def epoch_ids(loader, world=World(), epoch=1, skip=0):  # noqa: B008
    return [loaded.cut_ids for loaded in one_epoch(loader, world, epoch, Position(0, skip))]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    durations=st.lists(st.floats(0.5, 12), min_size=1, max_size=60),
    limits=st.sampled_from([(30, None), (None, 3), (30, 4)]),
    size=st.integers(1, 4),
)
def test_ranks_get_every_cut_in_equal_numbers_of_batches(durations, limits, size):
    config = DataConfig(max_duration=limits[0], max_cuts=limits[1], num_workers=0)
    cuts, worlds = cuts_of(durations), [World(rank, size) for rank in range(size)]
    shares = [epoch_ids(TrainLoader(cuts, len, config), world) for world in worlds]
    assert len({len(share) for share in shares}) == 1
    batches = [batch for share in shares for batch in share]
    assert {cut_id.split("_dup")[0] for batch in batches for cut_id in batch} == {cut.id for cut in cuts}
    assert all(0 < len(batch) <= (limits[1] or 60) for batch in batches)

    valid = [batch for world in worlds for _, batch in ValidLoader(cuts, list, config).batches(world)]
    assert Counter(cut.id for batch in valid for cut in batch) == Counter(cut.id for cut in cuts)
    assert all(config.holds(len(batch), max(cut.duration for cut in batch)) for batch in valid)


@pytest.mark.parametrize("size", [1, 2])
def test_a_corpus_of_many_blocks_resumes_anywhere(tmp_path, monkeypatch, size):
    monkeypatch.setattr("tts_core.data.loader._MAX_BLOCK_CUTS", 12)
    cuts = cuts_of([99 if 10 <= n < 21 else 1 + n % 3 for n in range(40)])  # the second block is left out whole
    write_cuts(tmp_path / "cuts.jsonl.gz", cuts)
    config, world = DataConfig(max_duration=None, max_cuts=2, num_buckets=1, num_workers=0), World(0, size)
    loader = TrainLoader(read_cuts(tmp_path / "cuts.jsonl.gz"), len, config)
    whole = one_epoch(loader, world)
    assert whole == one_epoch(TrainLoader(cuts, len, config), world)
    assert {loaded.position.blocks_done for loaded in whole} == {0, 2, 3}
    assert loader.batches_per_epoch(world, 0) == pytest.approx(len(whole), abs=1)
    seen = {
        name.split("_dup")[0] for rank in range(size) for ids in epoch_ids(loader, World(rank, size)) for name in ids
    }
    assert seen == {cut.id for cut in cuts if cut.duration < 99}
    for count, loaded in enumerate(whole, start=1):
        assert one_epoch(loader, world, 1, loaded.position) == whole[count:]


def test_batches_keep_to_their_seconds():
    loader = TrainLoader(cuts_of([2.0] * 50), len, DataConfig(max_duration=9, num_workers=0))
    assert max(map(len, epoch_ids(loader))) == 4 == loader.worst_batch().batch


def test_each_epoch_has_its_own_order_on_each_of_two_ranks():
    loader = TrainLoader(cuts_of([1 + n % 7 for n in range(80)]), len, DataConfig(max_duration=15, num_workers=0))
    for rank in (0, 1):
        first, again, second = (epoch_ids(loader, World(rank, 2), epoch) for epoch in (1, 1, 2))
        assert first == again != second


def test_the_same_workers_read_on_into_later_epochs():
    cuts, config = cuts_of([1 + n % 3 for n in range(20)]), DataConfig(max_duration=6, num_workers=1)
    alone = TrainLoader(cuts, len, replace(config, num_workers=0))
    with closing(TrainLoader(cuts, lambda _: os.getpid(), config).epochs(World(), 0, 3, Position(0, 2))) as epochs:
        read = [list(next(epochs)) for _ in range(3)]
    expected = [epoch_ids(alone, epoch=3, skip=2), epoch_ids(alone, epoch=4), epoch_ids(alone, epoch=5)]
    assert [[loaded.cut_ids for loaded in epoch] for epoch in read] == expected
    [worker] = {loaded.batch for epoch in read for loaded in epoch}
    assert worker not in [os.getpid(), *(child.pid for child in multiprocessing.active_children())]


def test_skipped_batches_are_not_read():
    read = []
    loader = TrainLoader(cuts_of([1] * 20), read.extend, DataConfig(max_duration=4, num_workers=0))
    whole = epoch_ids(loader)
    read.clear()
    assert epoch_ids(loader, skip=3) == whole[3:]
    assert [cut.id for cut in read] == [cut_id for batch in whole[3:] for cut_id in batch]


def test_a_cut_that_the_sampler_refuses_leaves_no_worker_behind():
    """One would keep the process from ever exiting, since workers ignore SIGTERM."""
    cuts = cuts_of([1] * 20)
    loader, before = TrainLoader(cuts, len, DataConfig(num_workers=1)), set(multiprocessing.active_children())

    def refusing():
        raise UserError("a bad cut")
        yield

    loader.cuts = refusing()
    with pytest.raises(UserError) as refusal:  # which holds on to the frames, as an exiting process does
        epoch_ids(loader)
    assert str(refusal.value) == "a bad cut" and set(multiprocessing.active_children()) <= before


def test_three_clips_train_with_thirty_buckets():
    assert epoch_ids(TrainLoader(cuts_of([1, 2, 3]), len, DataConfig(num_buckets=30, num_workers=0)))


def test_an_empty_epoch_or_a_small_budget_names_the_flag(caplog):
    with pytest.raises(UserError, match="all 2 training cuts lie outside --filter-min-duration"):
        TrainLoader(cuts_of([40, 0.1]), len, DataConfig())
    with pytest.raises(UserError, match="raise --max-duration"):
        TrainLoader(cuts_of([5, 6]), len, DataConfig(max_duration=2))
    TrainLoader(cuts_of([40, 5]), len, DataConfig())
    assert "1 cuts lie outside" in caplog.text


def test_a_crop_has_the_frames_and_tokens_of_its_place_in_the_cut(tone_data):
    mel = MELS["vocos"]
    collate = SpeechCollator(Tokenizer.load(tone_data / "lang/tokens.txt"), mel, aligned=True)
    cropping, cuts = Cropping(40, mel.frame_shift_s), list(read_cuts(tone_data / "aligned/cuts_train.jsonl.gz"))
    for cut in cuts[:10]:
        whole = collate([cut])
        for crop in cropping.crops([cut], seed=0, epoch=1):
            part, place = collate([crop]), slice(first_frame(crop), first_frame(crop) + 40)
            assert torch.equal(part.mel, whole.mel[:, place])
            tokens, expected = (batch.ids[0].repeat_interleave(batch.durations[0]) for batch in (part, whole))
            assert torch.equal(tokens, expected[place])
    first, again, second = ([first_frame(crop) for crop in cropping.crops(cuts, 0, epoch)] for epoch in (1, 1, 2))
    assert first == again != second
    assert len(first) * cropping.duration_s == pytest.approx(sum(cut.duration for cut in cuts), rel=0.1)


@pytest.mark.parametrize(
    ("count", "sizes"), [(3, (1, 1, 1)), (90, (81, 3, 6)), (600, (550, 20, 30)), (9000, (8700, 200, 100))]
)
def test_held_out_sizes_suit_the_corpus(count, sizes):
    splits = split_cuts(cuts_of([1] * count, [f"text {n}" for n in range(count)]))
    assert tuple(len(splits[name]) for name in ("train", "valid", "test")) == sizes


def test_splits_share_no_transcript():
    texts = [f"Text {n // 2}" if n % 2 else f"text {n // 2}!" for n in range(200)]
    splits = split_cuts(cuts_of([1] * 200, texts))
    pairs = [{int(cut.id[1:]) // 2 for cut in cuts} for cuts in splits.values()]
    assert all(pairs) and sum(map(len, pairs)) == 100
    with pytest.raises(UserError, match="bring more recordings"):
        split_cuts(cuts_of([1] * 2, ["a", "b"]))


@pytest.mark.parametrize("sentence", ["this is sentence {}", "这是第{}句"])
def test_held_out_cuts_are_ordinary_sentences(sentence):
    texts = [sentence.format(n) for n in range(30)] + [f"word{n}" for n in range(60)]
    splits = split_cuts(cuts_of([3] * 10 + [70] * 20 + [1] * 60, texts), num_valid=4, num_test=4)
    assert [cut.duration for cut in splits["valid"] + splits["test"]] == [3] * 8
