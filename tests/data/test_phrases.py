"""Cutting aligned sentences at their pauses."""

import random

import pytest
import torch
from lhotse.testing.dummies import dummy_cut, dummy_supervision

from tts_core.base.errors import UserError
from tts_core.data.phrases import phrases_of
from tts_core.data.speech_batch import ALIGNMENT, alignment
from tts_core.semantic.cuts import cut_tokens, with_tokens, with_tokens_of
from tts_core.semantic.token_spec import COSYVOICE2
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer

CHARACTERS, FRAME_S = Tokenizer(TextConfig(), BYTE_VOCABULARY), 0.01


def aligned(text, frames):
    cut = dummy_cut(0, start=7, duration=sum(frames) * FRAME_S, supervisions=[dummy_supervision(0, text=text)])
    cut.custom = {ALIGNMENT: list(zip(f" {text} ", frames, strict=True))}
    return cut


def test_a_pause_is_cut_whether_it_is_aligned_to_a_mark_or_to_a_space():
    cut = aligned("ab, c d e.", [50, 30, 30, 59, 1, 30, 2, 30, 20, 30, 1, 4])
    phrases = list(phrases_of(cut, CHARACTERS, FRAME_S, 1.0))
    assert [phrase.supervisions[0].text for phrase in phrases] == ["ab,", "c d", "e."]
    assert [(round(each.start, 2), round(each.end, 2)) for each in phrases] == [
        (7.35, 8.25),
        (8.55, 9.42),
        (9.42, 9.87),
    ]
    assert phrases[0].custom[ALIGNMENT] == [(" ", 15), ("a", 30), ("b", 30), (",", 15), (" ", 0)]
    assert len(list(phrases_of(cut, CHARACTERS, FRAME_S, 3.0))) == 1


@pytest.mark.parametrize("seed", range(10))
def test_every_letter_keeps_its_time_and_every_mark_its_place(seed):
    def letters(cut):
        tokens, frames = alignment(cut)
        assert sum(frames) * FRAME_S == pytest.approx(cut.duration)
        starts = (round(cut.start / FRAME_S) + sum(frames[:index]) for index in range(len(frames)))
        return [each for each in zip(tokens, starts, frames, strict=True) if each[0].isalpha()]

    rng = random.Random(seed)
    text = " ".join(rng.choices(["a", "bc,", "- d", '"ef"', "g-h.", "i ?"], k=20))
    cut = aligned(text, [rng.randint(1, 20) for _ in f" {text} "])
    phrases = list(phrases_of(cut, CHARACTERS, FRAME_S, 2.0))
    texts = [phrase.supervisions[0].text for phrase in phrases]
    assert " ".join(texts) == text and ["".join(alignment(each)[0]) for each in phrases] == [
        f" {own} " for own in texts
    ]
    assert len(phrases) > 2 and [each for phrase in phrases for each in letters(phrase)] == letters(cut)


def test_a_phrase_keeps_the_semantic_tokens_of_its_own_time():
    cut = with_tokens(aligned("a b", [47, 81, 90, 80, 22]), torch.arange(80), COSYVOICE2, "s3")
    phrases = [with_tokens_of(phrase, cut) for phrase in phrases_of(cut, CHARACTERS, FRAME_S, 1.5)]
    assert [cut_tokens(each, COSYVOICE2).tolist() for each in phrases] == [[*range(8, 36)], [*range(51, 78)]]


def test_a_changed_transcript_is_refused():
    cut = aligned("ab", [5] * 4)
    cut.supervisions[0].text = "ba"
    with pytest.raises(UserError, match="run tts-core align again"):
        list(phrases_of(cut, CHARACTERS, FRAME_S, 2.0))
