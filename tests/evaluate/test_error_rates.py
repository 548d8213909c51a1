import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.evaluate.error_rates import compare, summarize
from tts_core.evaluate.words import split_words


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Hello,  WORLD!—Well-known…", "hello world well known"),
        ("'Don't,' the boys' friend", "don't the boys friend"),
        ("Ёлка за+мок +она моло\u0301ко мой", "елка замок она молоко мой"),
        ("Cafe\u0301 co\u00adoperate ＡＢ", "café cooperate ab"),
        ("我用iPhone，好。", "我 用 iphone 好"),
        ("नमस्ते दुनिया।", "नमस्ते दुनिया"),
    ],
)
def test_words(text, words):
    assert split_words(text) == words.split()


@pytest.mark.parametrize(
    ("reference", "hypothesis", "language"),
    [
        ("Don’t", "don't", None),
        ("Twenty-one apples in nineteen eighty-four.", "21 apples in 1984", None),
        ("A café with one thousand two hundred seats", "A café with 1,200 seats", "en-US"),
        ("fifty percent", "50%", "en"),
        ("我有二十一只猫", "我有21只猫。", None),
        ("这里有两个", "這裡有兩個", "zh"),
    ],
)
def test_spelling_conventions_are_not_errors(reference, hypothesis, language):
    comparison = compare(reference, hypothesis, language)
    assert (comparison.wer, comparison.cer) == (0, 0)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "wer", "cer"),
    [
        ("we're here", "were here", 1 / 2, 1 / 10),
        ("any way", "anyway", 1, 1 / 7),
        ("twenty one", "22", 1 / 2, 3 / 10),
        ("мой", "мои", 1, 1 / 3),
        ("дом 5", "дом 6", 1 / 2, 1 / 5),
        ("今天天气好", "今天 天汽好", 1 / 5, 1 / 5),
        ("a", "a uh uh", 2, 6),
        ("a b", "", 1, 1),
    ],
)
def test_everything_else_is_an_error(reference, hypothesis, wer, cer):
    comparison = compare(reference, hypothesis)
    assert (comparison.wer, comparison.cer) == (wer, cer)


@pytest.mark.parametrize("hypothesis", ["6-2-3-9", "6239.", "6,239", "Six, 2 39"])
def test_digits_one_by_one(hypothesis):
    assert compare("six two three nine", hypothesis, spell_digits=True).wer == 0
    assert compare("six two three five", hypothesis, spell_digits=True).wer == 1 / 4


def test_pooled_rates_weigh_words_and_means_weigh_utterances():
    rates = summarize([compare("a", "b"), compare("a b c", "a b c")])
    assert (rates.wer, rates.mean_wer, rates.cer, rates.mean_cer) == (1 / 4, 1 / 2, 1 / 6, 1 / 2)


def distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second):
            row.append(min(above[j] + (a != b), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@settings(derandomize=True, deadline=None)
@given(*[st.lists(st.sampled_from(["a", "b", "ab"]), max_size=8)] * 2)
def test_errors_are_the_edit_distance(wanted, heard):
    comparison = compare(" ".join(wanted), " ".join(heard))
    assert comparison.word_errors == distance(wanted, heard)
    assert comparison.character_errors == distance(" ".join(wanted), " ".join(heard))
    assert [word for word, _ in comparison.alignment if word] == wanted


@settings(derandomize=True, deadline=None)
@given(st.text(max_size=20) | st.text('1,.$#"\\ a好\0', max_size=8), st.sampled_from([None, "en", "zh", "ru"]))
def test_any_text_matches_itself(text, language):
    assert compare(text, text, language).cer == 0


def test_the_longest_text_is_compared_in_little_memory():
    reference = "".join(chr(0x3042 + number * number % 71) for number in range(60_000))
    comparison = compare(reference, reference[:100] + reference[103:], "ja")
    assert (comparison.word_errors, comparison.character_errors, comparison.num_words) == (3, 3, 60_000)
