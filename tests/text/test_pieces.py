import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.text.lexicon import Lexicon
from tts_core.text.markup import PARAGRAPH_PAUSE_S
from tts_core.text.pieces import MAX_PIECE_BYTES, Cutter, packed

STORY = (
    "When the rain had stopped, Dr. Lee walked to the old harbour and counted the boats there. It cost $3.50. "
    '"Why?" she asked.\n\nThe list\n\n- eggs and ham\n- milk\n\n«Да.» Это был жук. 你好。再见！'
)


def cut(*fragments, **options):
    cutter = Cutter(**options)
    return [part for fragment in fragments for part in cutter.cut(fragment, False)] + cutter.cut("", True)


def shape(parts):
    return [(part.text, part.pause_before_s, part.pause_after_s) for part in parts]


def letters(text):
    return "".join(filter(str.isalnum, text))


@pytest.mark.parametrize("size", [2, 7, 40])
def test_the_pieces_are_the_same_however_the_text_arrives(size):
    text = "\n\n".join([STORY] * 4)
    whole = Cutter().cut(text, is_last=True)
    assert [part.text for part in whole[:3]] == [
        "When the rain had stopped,",
        "Dr. Lee walked to the old harbour and counted the boats there.",
        "It cost $3.50.",
    ]
    assert whole[3].pause_after_s == PARAGRAPH_PAUSE_S
    assert shape(cut(*(text[first : first + size] for first in range(0, len(text), size)))) == shape(whole)


def test_a_sentence_is_released_when_the_next_begins():
    cutter = Cutter()
    released = [[part.text for part in cutter.cut(each, False)] for each in ("It is 3.", "5 miles.", " Then", " go")]
    assert released == [[], [], ["It is 3.5 miles."], []]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("Yes, it is short.", "Yes, it is short."),
        (
            "Yes, the committee has postponed its decision on the new bridge until the end of next year.",
            "Yes, the committee has postponed its decision",
        ),
        (
            "It was opened on January 5, 2024; nobody at all had expected that it would be finished so soon.",
            "It was opened on January 5, 2024;",
        ),
        ("今天天气很好，我们一起去公园散步然后再去商店买一些水果和蔬菜回家做饭。", "今天天气很好，"),
    ],
)
def test_the_first_piece_is_short(text, first):
    assert cut(text)[0].text == first
    assert [part.text for part in cut(text, starts_short=False)] == [text]


def test_ssml_is_never_cut_as_plain_text():
    long_name = "the World Wide Web Consortium, which wrote the standard, and keeps it to this very day"
    text = f'<?xml version="1.0"?> <!-- A. B. --> <speak>Ask <sub alias="them">{long_name}</sub> now. Go.</speak>'
    cutter = Cutter()
    assert [part for char in text for part in cutter.cut(char, False)] == []
    parts = cutter.cut("", True)
    assert [part.text for part in parts] == [f"Ask {long_name}", "now.", "Go."]
    assert f'<sub alias="them">{long_name}</sub>' in parts[0].request_text


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from([*'aB1.,!"(<#-天。 \n', "\n\n", "word ", "The end. ", "x" * 300]), max_size=60))
def test_no_letter_is_lost_or_repeated(fragments):
    parts = cut("Go ", *fragments)
    assert letters("".join(part.text for part in parts)) == letters("Go" + "".join(fragments))
    assert all(letters(part.text) for part in parts)


def test_an_endless_sentence_longer_than_one_request_is_cut_at_words():
    words = random.Random(0).choices(["lorem", "ipsum", "dolor"], k=18_000)
    parts = Cutter().cut(" ".join(words), is_last=True)
    assert [word for part in parts for word in part.text.split()] == words
    assert max(len(part.text) for part in parts) <= MAX_PIECE_BYTES


@pytest.mark.parametrize(
    ("text", "message"), [("", "empty"), ("?!", "no letter"), ("<speak>" + "a " * 60_000, "over the limit")], ids=len
)
def test_what_cannot_be_spoken_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        cut(text)


def test_blocks_end_at_pauses_and_at_their_size():
    blocks = packed(cut("One. Two. Three. Four.\n\nFive. Six."), max_chars=12)
    expected = [("One. Two.", None, None), ("Three. Four.", None, PARAGRAPH_PAUSE_S), ("Five. Six.", 0, None)]
    assert shape(blocks) == expected


def test_the_short_first_piece_does_not_end_inside_a_phrase_of_the_lexicon():
    text = "Please restart the kubernetes pod which has been failing since early this morning without any warning."
    assert cut(text)[0].text.strip().endswith("kubernetes")
    pieces = cut(text, lexicon=Lexicon({"kubernetes pod": "cube pod"}))
    assert len(pieces) == 2 and any("kubernetes pod" in piece.text for piece in pieces)
