"""Shuffling a corpus, and holding parts of it out."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from lhotse.cut import Cut

from tts_core.base.errors import UserError
from tts_core.base.seeds import derive_seed
from tts_core.data.config import DataConfig
from tts_core.data.manifests import transcript
from tts_core.text.words import word_ranges

_SENTENCE_WORDS = 3
_FEWEST_TO_COMPARE = 6  # tts-core compare gives no verdict on fewer sentences


def shuffled(cuts: Iterable[Cut], seed: int = 0) -> list[Cut]:
    """Returns the cuts in a fixed random order.

    Lhotse's sampler shuffles only within a buffer, so manifests need this.
    """
    return sorted(cuts, key=lambda cut: derive_seed(seed, cut.id))


def text_key(text: str) -> str:
    """Returns the same string for transcripts that differ only in case, spaces and punctuation."""
    return "".join(filter(str.isalnum, text.casefold()))


def split_cuts(
    cuts: Iterable[Cut], num_valid: int | None = None, num_test: int | None = None, seed: int = 0
) -> dict[str, list[Cut]]:
    """Returns train, valid and test cuts that share no transcript. Default sizes scale with the corpus.

    Ordinary sentences are held out first: those of three words or more, and of a length that training takes.
    Among them, a hash of the text decides, so adding recordings leaves most held-out ones in their split.
    """
    by_text = defaultdict(list)
    for cut in cuts:
        by_text[text_key(transcript(cut))].append(cut)
    total = sum(map(len, by_text.values()))
    wanted = {
        "test": min(max(total // 20, min(total // 10, _FEWEST_TO_COMPARE), 1), 100) if num_test is None else num_test,
        "valid": min(max(total // 30, 1), 200) if num_valid is None else num_valid,
    }
    splits: dict[str, list[Cut]] = {"train": [], "valid": [], "test": []}
    # Texts that were recorded many times come last, so that one of them cannot swallow a whole split.
    room = max(1, min(wanted.values()))

    def rank(text: str) -> tuple[bool, bool, int, int]:
        group = by_text[text]
        usable = all(DataConfig.filter_min_duration <= cut.duration <= DataConfig.filter_max_duration for cut in group)
        num_words = len(list(islice(word_ranges(transcript(group[0])), _SENTENCE_WORDS)))
        return not usable, len(group) > room, -num_words, derive_seed(seed, text)

    for text in sorted(by_text, key=rank):
        split = next((name for name, size in wanted.items() if len(splits[name]) < size), "train")
        splits[split] += by_text[text]
    if not splits["train"]:
        raise UserError(
            f"{total} recordings of {len(by_text)} different texts leave none to train on after holding out "
            f"{wanted['test']} for test and {wanted['valid']} for validation: bring more recordings"
        )
    return {name: shuffled(part, seed) for name, part in splits.items()}
