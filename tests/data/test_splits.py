"""Held-out sets that spare a small corpus, and subsets of the training set."""

import random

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
