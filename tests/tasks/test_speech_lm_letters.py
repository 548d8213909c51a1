"""The LM's aids on aligned cuts. In these cuts each semantic token is the number of the letter that it speaks."""

import random

import pytest
import torch
from lhotse import MonoCut, SupervisionSegment

from tests import tiny_lm
from tests.tones import command
from tts_core.base.errors import UserError
from tts_core.data.manifests import write_cuts
from tts_core.data.speech_batch import ALIGNMENT
from tts_core.tasks.speech_lm.batch import with_token_noise
from tts_core.tasks.speech_lm.letters import timed_words, with_swapped_endings
from tts_core.tasks.speech_lm.words import SpeechSegment

SYMBOLS = " abcdef"


def make_cut(name, rng, symbols=SYMBOLS):
    text = " ".join("".join(rng.sample(symbols[1:], rng.randint(1, 6))) for _ in range(4))
    counts = [(symbol, rng.randint(1, 3)) for symbol in f" {text} "]
    tokens = [symbols.index(symbol) for symbol, count in counts for _ in range(count)]
    duration, custom = len(tokens) / 25, {"speech_tokens": " ".join(map(str, tokens))}
    supervision = SupervisionSegment(name, name, 0, duration, text=text, speaker="ann", custom=custom)
    frames = [(symbol, 4 * count) for symbol, count in counts]
    return MonoCut(name, 0, duration, 0, [supervision], custom={ALIGNMENT: frames})


def words_of(cut):
    said = cut.supervisions[0]
    return timed_words(cut, SpeechSegment(said.text, torch.tensor([*map(int, said.custom["speech_tokens"].split())])))


def assert_tokens_speak_their_letters(word):
    assert [f" {word.text} "[index + 1] for index in word.letters] == [SYMBOLS[token] for token in word.tokens]
    assert set(word.letters.tolist()) >= set(range(len(word.text)))


@pytest.mark.parametrize("seed", range(5))
def test_words_keep_the_tokens_of_their_letters_when_their_endings_are_swapped(seed):
    rng = random.Random(seed)
    cuts = [make_cut(f"u{number}", rng) for number in range(8)]
    before = [words_of(cut) for cut in cuts]
    for cut, words in zip(cuts, before, strict=True):
        tokens = torch.cat([word.tokens for word in words]).tolist()
        assert " ".join(map(str, tokens)) == cut.supervisions[0].custom["speech_tokens"]
    old, new = ([word for own in each for word in own] for each in (before, with_swapped_endings(before, rng)))
    for word in old + new:
        assert_tokens_speak_their_letters(word)
    assert len({word.text for word in new} - {word.text for word in old}) >= 3
    assert sorted("".join(word.text for word in new)) == sorted("".join(word.text for word in old))


def test_an_alignment_of_other_words_is_refused():
    cut = make_cut("u", random.Random(0))
    cut.supervisions[0].text += " ab"
    with pytest.raises(UserError, match="cut u has 5 words, and its alignment 4"):
        words_of(cut)


def cuts_and_task(folder, symbols, *flags):
    rng = random.Random(0)
    cuts = [make_cut(f"u{number}", rng, symbols) for number in range(12)]
    for split in ("train", "valid"):
        write_cuts(folder / f"tokens/cuts_{split}.jsonl.gz", cuts)
    options = ("--output-dir", folder / "lang", "--frontend", "sentencepiece", "--vocab-size", 14)
    command("vocabulary", folder / "tokens/cuts_train.jsonl.gz", *options)
    return cuts, tiny_lm.task(folder / "tokens", *flags)


def test_token_noise_replaces_its_share_of_the_speech_that_is_read_and_nothing_else(tmp_path):
    cuts, task = cuts_and_task(tmp_path, SYMBOLS)
    batch, end_id = task.collate(cuts), task.collate.spec.chat.end_id
    noisy = with_token_noise(batch, 0.5, end_id)
    changed, speech = (noisy.ids != batch.ids).flatten().nonzero()[:, 0], batch.places[batch.targets != end_id] + 1
    assert torch.isin(changed, speech).all() and 0.3 < len(changed) / len(speech) < 0.5  # some draw their own kind
    assert torch.equal(noisy.targets, batch.targets) and torch.equal(noisy.ids == end_id, batch.ids == end_id)


@pytest.mark.parametrize(("symbols", "spliced_share"), [(SYMBOLS, 0), (SYMBOLS, 1), (" 一二三四五六", 1)])
def test_guidance_points_at_the_piece_of_text_being_spoken(symbols, spliced_share, tmp_path):
    cuts, task = cuts_and_task(tmp_path, symbols, "--guidance-weight", 1, "--spliced-share", spliced_share)
    batch, name_of = task.collate(cuts), task.collate.spec.chat.tokenizer.id_to_token
    letters = {f"<|s_{number}|>": letter for number, letter in enumerate(symbols) if number}
    checked = 0
    for place, guides in zip(batch.places, batch.guides, strict=True):
        row = batch.ids[place // batch.ids.shape[1]]
        if letter := letters.get(name_of(int(batch.ids.flatten()[place]))):
            assert letter in name_of(int(row[guides[0]])) and guides.diff().tolist() == [1, 1]
            checked += 1
    assert checked > 200
