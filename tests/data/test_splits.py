"""Held-out sets that spare a small corpus, and subsets of the training set."""

import random
from collections import Counter

import pytest

from tts_core.data.manifests import Summary
from tts_core.data.splits import first_minutes, split_summaries


def corpus(count, shortest_s=2, longest_s=8):
    rng = random.Random(0)
    return [Summary(f"u{n}", rng.uniform(shortest_s, longest_s), f"this is sentence {n}") for n in range(count)]


@pytest.mark.parametrize(("count", "has_test"), [(10, False), (24, False), (50, False), (70, True), (200, True)])
def test_at_most_a_tenth_is_held_out_and_none_for_testing_of_a_few_minutes(count, has_test):
    cuts = corpus(count)
    splits = split_summaries(cuts, max_share=0.1)
    assert sorted(index for part in splits.values() for index in part) == list(range(count))
    assert sum(cuts[index].duration for index in splits["train"]) >= 0.9 * sum(cut.duration for cut in cuts)
    assert splits["valid"] and bool(splits["test"]) == has_test


@pytest.mark.parametrize("count", [1, 3])
def test_a_corpus_that_can_spare_nothing_validates_on_its_shortest_cut(count):
    cuts = corpus(count, 10, 20)
    splits = split_summaries(cuts, max_share=0.1)
    assert len(splits["train"]) == count and not splits["test"]
    assert [cuts[index].duration for index in splits["valid"]] == [min(cut.duration for cut in cuts)]


def test_sizes_that_are_given_are_not_cut_short():
    splits = split_summaries(corpus(10), num_valid=2, num_test=3, max_share=0.1)
    assert [len(splits[name]) for name in ("train", "valid", "test")] == [5, 2, 3]


def test_subsets_are_nested_and_take_ordinary_sentences_first():
    cuts = [*corpus(100, 0.5, 12), Summary("word", 3, "hello"), Summary("long", 70, "a very long one")]
    train = split_summaries(cuts)["train"]
    half, two, every = (first_minutes(cuts, train, minutes) for minutes in (0.5, 2, 100))
    assert set(half) < set(two) and every == train
    assert 120 <= sum(cuts[index].duration for index in two) < 128
    assert all(2 <= cuts[index].duration <= 8 and cuts[index].id != "word" for index in two)


def cast(*counts):
    names = [f"speaker {number}" for number, count in enumerate(counts) for _ in range(count)]
    return [cut._replace(speaker=name) for cut, name in zip(corpus(len(names)), names, strict=True)]


@pytest.mark.parametrize("seed", range(20))
def test_held_out_sets_take_from_every_speaker_who_can_spare_a_cut(seed):
    rng = random.Random(seed)
    cuts = cast(3, *(rng.choice([10, 25, 300]) for _ in range(rng.randint(2, 8))))
    splits = split_summaries(cuts, seed=seed, max_share=0.1)
    assert sorted(index for part in splits.values() for index in part) == list(range(len(cuts)))
    every = Counter(cut.speaker for cut in cuts)
    counts = {name: Counter(cuts[index].speaker for index in part) for name, part in splits.items()}
    has_test = sum(cut.duration for cut in cuts) >= 300
    assert set(counts["valid"]) == every.keys() - {"speaker 0"}
    assert set(counts["test"]) == (set(counts["valid"]) if has_test else set())
    assert all(counts["train"][name] >= 0.8 * count for name, count in every.items())


def test_speakers_give_equal_shares():
    cuts = cast(100, 157)
    splits = split_summaries(cuts)
    for name, size in (("test", 6), ("valid", 4)):
        assert Counter(cuts[index].speaker for index in splits[name]) == {"speaker 0": size, "speaker 1": size}
