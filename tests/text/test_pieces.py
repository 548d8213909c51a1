import pytest

from tests.text.test_script import ENGLISH, sentences
from tts_core.text.pieces import MAX_PIECE_BYTES, with_short_start, within_limit

W3C = "the World Wide Web Consortium, which wrote the standard, and keeps it to this very day"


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
        (f'<speak>Ask <sub alias="them">{W3C}</sub> now.</speak>', f"Ask {W3C} now."),
        (
            "Please restart the kubernetes pod which has been failing since early this morning without any warning.",
            "Please restart the kubernetes pod which",
        ),
    ],
)
def test_the_first_piece_is_short_and_the_words_stay(text, first):
    [sentence] = sentences(text, reader=ENGLISH)
    head, tail = [*with_short_start(sentence, ENGLISH), None][:2]
    assert head.text == first
    assert sentence.spoken == (head.spoken + " " * first.isascii() + tail.spoken if tail else head.spoken)


def test_a_long_sentence_is_cut_within_the_limit():
    [sentence] = sentences("we paid $5 for 12 of them, and " * 30 + "left.", reader=ENGLISH)
    pieces = list(within_limit(sentence, ENGLISH))
    assert len(pieces) == 2 and all(len(piece.text) <= MAX_PIECE_BYTES for piece in pieces)
    assert " ".join(piece.spoken for piece in pieces) == sentence.spoken
