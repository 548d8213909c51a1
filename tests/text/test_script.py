"""Plain text and SSML as normalised parts, however the text arrives."""

import random
import re
import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.markup.spans import Part, Span
from tts_core.text.reader import Reader
from tts_core.text.script import Script, packed, read
from tts_core.text.tokenizer import TextConfig

PLAIN = Reader(TextConfig())
ENGLISH = Reader(
    TextConfig(spell_out="en"),
    lexicon=Lexicon(
        {".NET": "dot net", "Panic! At The Disco": "the band", "Est. Total": "the sum", "kubernetes pod": "cube pod"}
    ),
)


def sentences(*fragments, reader=PLAIN):
    script = Script(reader)
    return [part for each in fragments[:-1] for part in script.feed(each)] + script.feed(fragments[-1], is_last=True)


def passages(text):
    return packed(sentences(text))


def shape(parts):
    return [(part.text, part.spoken, part.pause_before_s, part.pause_after_s) for part in parts]


def outline(text, split=sentences):
    """Each part's text, with the pauses that are set."""
    parts = split(text)
    items = [parts[0].pause_before_s, *(each for part in parts for each in (part.text, part.pause_after_s))]
    return [item for item in items if item is not None]


@pytest.mark.parametrize(
    "expected",
    [
        ["It rained.", "We saw Capt. Stone at 5.30 today.", "Why?"],
        ["it rained.", "twenty men left."],
        ['He said: "Stay here.', 'I will come back."', '"Why?" she asked.'],
        ["Это г. Москва.", "А там?"],
        ["वह घर गया।", "डॉ. राम आए।"],
        ["Πού είσαι;", "Εδώ."],
        ["Use <b> for bold; 3 < 4 & so on."],
    ],
)
def test_sentences_keep_their_spelling(expected):
    assert outline(" ".join(expected)) == expected
    assert read(PLAIN, " ".join(expected)) == " ".join(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Chapter One\r\n\r\nRain fell.\r\n \r\n\r\nIt stopped.\r\n\r\n",
            ["Chapter One", 0.75, "Rain fell.", 0.75, "It stopped."],
        ),
        ("# The mill\nIt was old.\n* * *\nWe left.", ["The mill", 0.75, "It was old.", 0.75, "We left."]),
        ("Getting started\nPlug the cable into the wall.", ["Getting started", 0.75, "Plug the cable into the wall."]),
        ("Buy these:\n- milk\n- eggs", ["Buy these:", 0.4, "milk", 0.4, "eggs"]),
        (
            "Last week we went to see\nJohn at the mill, and he\nwas out.",
            ["Last week we went to see John at the mill, and he was out."],
        ),
        ("# is the last key", ["# is the last key"]),
    ],
)
def test_layout_gives_pauses(text, expected):
    assert outline(text, passages) == expected


@pytest.mark.parametrize(
    ("ssml", "expected"),
    [
        ('Hold. <break time="2s"/> Thanks.', ["Hold.", 2, "Thanks."]),
        ('<break time="250ms"/>A<break time="1s"/><break strength="weak"/>b<break/>', [0.25, "A", 1.2, "b", 0.4]),
        ("<p><s>One</s><s>Two</s></p>\n<p>Three. Four.</p>", ["One", 0.4, "Two", 0.75, "Three.", "Four."]),
        ('<p>One</p><break time=".1s"/><p>Two</p>', ["One", 0.1, "Two"]),
        ('Go <prosody rate="fast">now</prosody>, please.', ["Go", 0.03, "now,", "please."]),
        ('Ask <sub alias="them">A. Who. Us</sub>. Q&amp;A &#233;', ["Ask A. Who. Us.", "Q&A é"]),
        ('Hi.<voice name="a">Yes. No</voice>!\n<voice name="b">So</voice>', ["Hi.", 0.4, "Yes.", "No!", 0.4, "So"]),
        ('<voice name="a">A.</voice><break time="1s"/><voice name="b">B.</voice>', ["A.", 1, "B."]),
        ("Very <emphasis>good</emphasis>.<audio><desc>a bell</desc></audio>", ["Very good."]),
    ],
)
def test_ssml_gives_parts(ssml, expected):
    assert (
        outline(f'<?xml version="1.0"?>\n<speak xmlns="http://www.w3.org/2001/10/synthesis">{ssml}</speak>') == expected
    )


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('rate="150%" pitch="+2st" volume="-20dB"', (1.5, 3, 0.1)),
        ('rate="+50%" pitch="-50%" volume="silent"', (0.75, -11, 0)),
        ('rate="slow" pitch="default" volume="+50%"', (0.75, 0, 1.5)),
    ],
)
def test_prosody_is_absolute_or_relative_to_the_outer_element(attributes, expected):
    [part] = passages(f'<speak><prosody rate="0.5" pitch="+1st"><prosody {attributes}>a</prosody></prosody></speak>')
    assert part.prosody[:3] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<speak>Q&A</speak>", r"line 1, column 11.*&amp;"),
        ("<speak>\n<p>a</speak>", "line 2.*mismatched tag"),
        ('<!DOCTYPE speak [<!ENTITY a "b">]><speak>&a;</speak>', "DOCTYPE"),
        ('<speak>a<break time="2"/></speak>', "such as 2s"),
        ('<speak>a<break time="3000s"/><break time="700s"/></speak>', "over 3600 s"),
        ('<speak><prosody rate="0%">a</prosody></speak>', "25% to 400%"),
        ('<speak><prosody pitch="+20st">a</prosody></speak>', "within 12 semitones"),
        ('<speak><prosody range="400%">a</prosody></speak>', "0% to 300%"),
        ('<speak><emphasis level="loud">a</emphasis></speak>', "one of reduced, none, moderate, strong"),
        ("<speak><sub>a</sub></speak>", "without alias"),
        pytest.param(f'<speak><sub alias="{"a " * 300}">a</sub></speak>', "over 500 characters", id="long alias"),
        ('<speak><break time="1s"/></speak>', "empty"),
    ],
)
def test_bad_ssml_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        passages(text)


WORDS = st.sampled_from(
    ["One. ", "two ", "Dr. Lee", ", ", " ", "好。", "&lt;", "# X", '"', '<sub alias="x">y. Z</sub>']
)
SSML = st.recursive(
    WORDS | st.sampled_from(['<break time="1s"/>', "<mark/>"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{}", "<s>{}</s>", '<prosody rate="80%" volume="soft">{}</prosody>']),
        st.lists(inner, max_size=4).map("".join),
    ),
    max_leaves=10,
)


@given(SSML)
@settings(derandomize=True, deadline=None, max_examples=200)
def test_ssml_is_held_to_its_end_and_loses_no_word(ssml):
    text, script = f'<?xml version="1.0"?> <!-- A. B. --> <speak>{ssml} the\nend</speak>', Script(PLAIN)
    assert [part for char in text for part in script.feed(char)] == []
    parts = script.feed("", is_last=True)
    assert shape(parts) == shape(sentences(text))
    assert letters("".join(part.text for part in parts)) == letters(re.sub("<[^>]*>|&lt;", "", text))


def letters(text):
    return "".join(filter(str.isalnum, text))


PHRASES = [
    *("See Vol. II, Ch. 4.", "Visit www.Example.com on Tues. Oct. 3.", "We use .NET here.", "Panic! At The Disco"),
    *("Est. Total", "Apt. 4", "tel. 555-0199", "README.MD", "https://example.com/a?B=1", "John.Smith@Example.org"),
    *("Springfield, IL 62704", "It cost $3.50.", "Ask Dr. Lee.", "On Elm St.", "No. 5", "Yes!", '"Why?" she asked.'),
    *("**It is. Very good.**", "at 5 p.m.", "你好。再见！", "The end.", "and so on"),
]
LAYOUT = [*'aB1.,!"(<#-天。 \n\r', "\r\n", "\n\n", "\n- ", "\n1. ", "\n2) ", "\n# ", "Big Title", "word " * 25, "<spe"]


@st.composite
def splits(draw, text):
    places = draw(st.lists(st.integers(0, len(text)), max_size=12) | st.just(range(len(text))))
    return [text[start:end] for start, end in pairwise([0, *sorted(places), len(text)])]


@given(st.lists(st.sampled_from(PHRASES), min_size=1, max_size=6).map(" ".join), st.data())
@settings(derandomize=True, deadline=None, max_examples=150)
def test_the_sentences_say_what_the_uncut_text_says(text, data):
    parts = sentences(*data.draw(splits(text)), reader=ENGLISH)
    assert [part.spoken for part in packed(parts)] == [ENGLISH.spelled(Part((Span(text),)))]


@given(st.lists(st.sampled_from(LAYOUT) | st.sampled_from(PHRASES), max_size=20).map("".join), st.data())
@settings(derandomize=True, deadline=None, max_examples=300)
def test_the_parts_are_the_same_however_the_text_arrives(text, data):
    text += "end"
    parts = sentences(text, reader=ENGLISH)
    assert shape(sentences(*data.draw(splits(text)), reader=ENGLISH)) == shape(parts)
    assert letters("".join(part.text for part in parts)) == letters(text)


def test_a_sentence_is_released_when_the_first_word_of_the_next_is_whole():
    script = Script(ENGLISH)
    released = [[part.spoken for part in script.feed(each)] for each in ("It is 3.", "5 miles.", " Then", " go")]
    assert released == [[], [], [], ["It is three point five miles."]]


def test_an_endless_sentence_longer_than_one_request_is_cut_at_words():
    words = random.Random(0).choices(["lorem", "ipsum", "dolor"], k=18_000)
    parts = sentences(" ".join(words))
    assert [word for part in parts for word in part.spoken.split()] == words
    assert max(len(part.text) for part in parts) < 1510


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("?!", "no letter"),
        ("<speak>" + "a " * 60_000, "over the limit"),
        ("a" * 101_000, "over the limit"),
    ],
    ids=len,
)
def test_what_cannot_be_spoken_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        sentences(text, "")


@pytest.mark.parametrize(
    ("body", "spoken"),
    [
        ('<say-as interpret-as="digits">12</say-as><say-as interpret-as="digits">34</say-as>', "one two three four"),
        ('gate<say-as interpret-as="digits">12</say-as>west', "gate one two west"),
        ('5<sub alias="kilos">kg</sub> of ASP.NET', "five kilos of ASP dot net"),
        ('un<sub alias="tide">tied</sub> <sub alias="jif">gif</sub>s', "untide jifs"),
    ],
)
def test_neighbouring_readings_are_separate_words_unless_they_are_parts_of_one(body, spoken):
    assert read(ENGLISH, f"<speak>{body}</speak>") == spoken


@pytest.mark.parametrize(
    ("text", "place"), [("\n\r\n\n<speak>\n<a></b>", "line 5, column 6"), ("\n  <speak><a></b>", "line 2, column 15")]
)
def test_an_error_in_ssml_counts_the_leading_blanks(text, place):
    with pytest.raises(UserError, match=place):
        read(PLAIN, text)


def test_ssml_tags_in_plain_text_are_not_read_aloud(caplog):
    text, reader = 'Hello <break time="2s"/> <emphasis>big</emphasis> world! <break time="1s"/>', Reader(TextConfig())
    assert read(reader, text) == "Hello big world!" and "starts with <speak>" in caplog.text
    assert shape(sentences(*text)) == shape(sentences(text))
    assert read(reader, "If a <b and <voice> c") == "If a <b and <voice> c"


@pytest.mark.parametrize("element", ["<e>b</e>", '<sub alias="a">b</sub>', '<sub alias="a">b</sub> '])
def test_the_time_for_ssml_grows_with_its_length(element):
    def seconds(num_chars):
        start = time.process_time()
        read(PLAIN, f"<speak>{element * (num_chars // len(element))}</speak>")
        return time.process_time() - start

    assert seconds(99_000) < 30 * seconds(9_900) + 0.3
