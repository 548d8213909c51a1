from itertools import accumulate

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.text.splitting.chunking import chunk_text


@pytest.mark.parametrize(
    ("max_bytes", "chunks"),
    [
        (50, ["Short. And whole."]),
        (30, ["One two. Three four.", "Five six, seven eight."]),
        (30, ['He said "go away now."', "Then we all left."]),
        (30, ["It was late in the day.", "Dr. J. Lee paid 3.50 for it."]),
        (25, ["When the rain had gone,", "we all went outside."]),
        (50, ["Это было давно!", "А теперь, увы, всё иначе."]),
        (12, ["aaa bbb ccc", "ddd eee fff"]),
    ],
)
def test_cuts_fall_at_the_strongest_pause(max_bytes, chunks):
    assert chunk_text(" ".join(chunks), max_bytes) == chunks


@pytest.mark.parametrize(
    ("max_bytes", "chunks"),
    [
        (36, ["他说：“你好。”", "“我们，明天再见吧！”"]),
        (18, ["今天天气好，", "我们出去玩。"]),
        (12, ["我们的", "iPhone很好"]),
    ],
)
def test_chinese_needs_no_spaces(max_bytes, chunks):
    assert chunk_text("".join(chunks), max_bytes) == chunks


@pytest.mark.parametrize("text", ["a" * 2000, "好" * 2000, "e\u0301" * 1000, "word " * 400, "Go on. " * 29])
def test_chunks_are_even(text):
    chunks = chunk_text(text, 199)
    sizes = [len(chunk.encode()) for chunk in chunks]
    assert max(sizes) <= 199 and max(sizes) - min(sizes) <= 8
    assert all(chunk[0].isalpha() for chunk in chunks)


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        ("وہ گھر گیا۔", " میں شام تک دفتر میں رہا۔"),
        ("جاء أخي؛", " وأنا أنتظرك في البيت."),
        ("वह गया॥", "मैं शाम तक काम करता रहा॥"),
        ("Ես տանն եմ։", " Դու ամբողջ օրը դրսում ես։"),
        ("ሰላም ነው።", " ዛሬ ጠዋት ወደ ገበያ ሄጄ ነበር።"),
        ("မိုးရွာတယ်။", " ကျွန်တော် အိမ်မှာ နေပြီး စာဖတ်တယ်။"),
        ("雨です．", "今日は家で本を読んでいます．"),
        ("下雨了,", "今天我们都在家里看书."),
        ("It rained.", " We all went to see Sgt. Stone at home."),
    ],
)
def test_the_marks_of_every_script_are_known(first, rest):
    assert chunk_text(first + rest, len(rest.encode()) + 1) == [first, rest.strip()]


@pytest.mark.parametrize("max_bytes", [6, 12, 18, 30])
@pytest.mark.parametrize(
    "syllables",
    ["เขา ไป โรง เรียน แต่ เช้า", "きょう は しゅっ ちょう で コー ヒー", "वि श्व वि द्या ल य", "to ma to sa la mi"],
)
def test_no_cut_is_inside_a_syllable(syllables, max_bytes):
    ends = set(accumulate(map(len, syllables.split())))
    assert set(accumulate(map(len, chunk_text(syllables.replace(" ", ""), max_bytes)))) <= ends


def test_a_short_last_sentence_gets_company():
    assert chunk_text("Aaaa bbb. Cccc ddd. Eeee fff. Hi.", 30) == ["Aaaa bbb. Cccc ddd.", "Eeee fff. Hi."]


def test_punctuation_stays_with_a_word_even_past_the_limit():
    assert chunk_text("a" + "!" * 20 + " b", 10) == ["a" + "!" * 20, "b"]
    assert chunk_text("", 10) == []


@given(st.text('abя好1    ..,!。，—“”"(\u0301😀', max_size=120), st.integers(1, 60))
@settings(derandomize=True, deadline=None, max_examples=500)
def test_nothing_is_lost_and_every_chunk_fits_and_speaks(text, max_bytes):
    text = " ".join(text.split())
    chunks = chunk_text(text, max_bytes)
    assert "".join(chunks).replace(" ", "") == text.replace(" ", "")
    for chunk in chunks:
        num_letters = sum(map(str.isalnum, chunk))
        assert chunk in text and chunk == chunk.strip()
        assert num_letters or chunks == [text]
        assert len(chunk.encode()) <= max_bytes or num_letters <= 1
