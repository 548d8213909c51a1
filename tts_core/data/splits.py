"""Shuffling a corpus, and holding parts of it out."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, TypeVar

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.data.config import DataConfig
from tts_core.data.manifests import Summary
from tts_core.text.words import word_ranges

if TYPE_CHECKING:
    from lhotse.cut import Cut

Item = TypeVar("Item")

_MAX_SIZES = {"test": 100, "valid": 200}
_CUTS_TO_SPARE_ONE = 5
_SENTENCE_WORDS = 3
_FEWEST_TO_COMPARE = 6  # tts-core compare gives no verdict on fewer sentences
_MIN_SPEECH_TO_TEST_S = 300
_TEST_SHARE_OF_HELD_OUT = 2 / 3
_SUBSET_CUT_S = (2, 8)


def shuffled(cuts: Iterable["Cut"], seed: int = 0) -> list["Cut"]:
    """Returns the cuts in a fixed random order.

    Lhotse's sampler shuffles only within a buffer, so manifests need this.
    """
    return sorted(cuts, key=lambda cut: derive_seed(seed, cut.id))


def in_turns(items: Iterable[Item], group_of: Callable[[Item], Hashable]) -> list[Item]:
    """Returns the first item of each group, then the second of each, and so on, and otherwise keeps their order."""
    seen = Counter[Hashable]()

    def turn(item: Item) -> int:
        seen[group := group_of(item)] += 1
        return seen[group]

    return sorted(items, key=turn)


def text_key(text: str) -> str:
    """Returns the same string for transcripts that differ only in case, spaces and punctuation."""
    return "".join(filter(str.isalnum, text.casefold()))


def split_cuts(
    cuts: Iterable["Cut"], num_valid: int | None = None, num_test: int | None = None, seed: int = 0
) -> dict[str, list["Cut"]]:
    """Returns the cuts themselves in the splits of `split_summaries`."""
    every = list(cuts)
    splits = split_summaries([Summary.of(cut) for cut in every], num_valid, num_test, seed)
    return {name: [every[index] for index in indices] for name, indices in splits.items()}


def split_summaries(
    cuts: Sequence[Summary],
    num_valid: int | None = None,
    num_test: int | None = None,
    seed: int = 0,
    max_share: float | None = None,
) -> dict[str, list[int]]:
    """Returns the shuffled indices of train, valid and test cuts that share no transcript.

    Ordinary sentences are held out first: those of three words or more, and of a length that training takes.
    Among them, a hash of the text decides, so adding recordings leaves most held-out ones in their split.
    Several speakers take turns, and each gives at most a fifth of their cuts while the others have any to spare.

    Default sizes scale with the corpus, and together take at most `max_share` of the speech, or else one text of each
    speaker. If no cut is short enough for that, the shortest training cut also serves for validation, which training
    cannot do without.
    """
    by_text = defaultdict(list)
    for index, cut in enumerate(cuts):
        if not cut.text:
            raise UserError(f"cut {cut.id} has no transcript")
        by_text[text_key(cut.text)].append(index)
    total = len(cuts)
    spare = Counter(cut.speaker for cut in cuts)
    spare = Counter({name: count // _CUTS_TO_SPARE_ONE for name, count in spare.items() if len(spare) > 1})
    usual = {"test": max(total // 20, min(total // 10, _FEWEST_TO_COMPARE)), "valid": total // 30}
    wanted = {
        name: min(max(usual[name], len(+spare), 1), _MAX_SIZES[name]) if given is None else given
        for name, given in (("test", num_test), ("valid", num_valid))
    }
    left_s = dict.fromkeys(wanted, math.inf)
    if max_share is not None:
        speech_s = sum(cut.duration for cut in cuts)
        test_s = max_share * speech_s * _TEST_SHARE_OF_HELD_OUT * (speech_s >= _MIN_SPEECH_TO_TEST_S)
        left_s["test"] = test_s if num_test is None else math.inf
        left_s["valid"] = max_share * speech_s - test_s if num_valid is None else math.inf
    splits: dict[str, list[int]] = {"train": [], "valid": [], "test": []}
    # Texts that were recorded many times come last, so that one of them cannot swallow a whole split.
    room = min(filter(None, wanted.values()), default=1)

    def rank(text: str) -> tuple[bool, bool, int, int]:
        group = [cuts[index] for index in by_text[text]]
        return not all(map(_is_usable, group)), len(group) > room, -_num_words(group[0]), derive_seed(seed, text)

    def is_usable(text: str) -> bool:
        return all(_is_usable(cuts[index]) for index in by_text[text])

    def hold_out(text: str, split: str, may_overrun: bool = False) -> None:
        group_s = sum(cuts[index].duration for index in by_text[text])
        if len(splits[split]) < wanted[split] and (may_overrun or group_s <= left_s[split]):
            spare.subtract(cuts[index].speaker for index in by_text[text])
            splits[split] += by_text.pop(text)
            left_s[split] -= group_s

    ranked = sorted(by_text, key=rank)
    # Each split takes a text of every speaker before either takes more.
    for split in (name for name in wanted if left_s[name] > 0 and +spare):
        heard: set[str | None] = set()
        for text in filter(is_usable, filter(by_text.__contains__, ranked)):
            speakers = {cuts[index].speaker for index in by_text[text]}
            if speakers - heard and all(spare[name] > 0 for name in speakers):
                hold_out(text, split, may_overrun=True)
                heard |= speakers
    for split in wanted:
        left = [text for text in ranked if text in by_text and (max_share is None or is_usable(text))]
        for text in in_turns(filter(is_usable, left), lambda text: cuts[by_text[text][0]].speaker) if +spare else ():
            if all(spare[cuts[index].speaker] > 0 for index in by_text[text]):
                hold_out(text, split)
        for text in filter(by_text.__contains__, left):
            hold_out(text, split)
    splits["train"] = [index for group in by_text.values() for index in group]
    if not splits["train"]:
        raise UserError(
            f"{total} recordings of {len(ranked)} different texts leave none to train on after holding out "
            f"{wanted['test']} for test and {wanted['valid']} for validation: bring more recordings"
        )
    return completed(cuts, splits, seed)


def completed(cuts: Sequence[Summary], splits: dict[str, list[int]], seed: int) -> dict[str, list[int]]:
    """Returns the splits shuffled, and with the shortest training cut for validation if that has no other."""
    if not splits["valid"]:
        shortest = min(splits["train"], key=lambda each: (not _is_usable(cuts[each]), cuts[each].duration, each))
        splits = splits | {"valid": [shortest]}
    return {name: sorted(part, key=lambda index: derive_seed(seed, cuts[index].id)) for name, part in splits.items()}


def first_minutes(cuts: Sequence[Summary], indices: Sequence[int], minutes: float) -> list[int]:
    """Returns the fewest of the shuffled `indices` that last this long, taking sentences of 2 to 8 s before the rest.

    A smaller subset is part of every larger one.
    """

    def is_unusual(index: int) -> tuple[bool, bool]:
        cut = cuts[index]
        is_ordinary = _SUBSET_CUT_S[0] <= cut.duration <= _SUBSET_CUT_S[1] and _num_words(cut) == _SENTENCE_WORDS
        return not _is_usable(cut), not is_ordinary

    chosen, left_s = set(), 60 * minutes
    for index in sorted(indices, key=is_unusual):
        if left_s > 0:
            chosen.add(index)
            left_s -= cuts[index].duration
    return [index for index in indices if index in chosen]


def _is_usable(cut: Summary) -> bool:
    return DataConfig.filter_min_duration <= cut.duration <= DataConfig.filter_max_duration


def _num_words(cut: Summary) -> int:
    """Counts only as far as makes a sentence."""
    return len(list(islice(word_ranges(cut.text), _SENTENCE_WORDS)))
