import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.synthesizers.f5.changes import find_changes
from tts_core.text.silence import with_silence
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer

words = st.lists(st.sampled_from(["a", "b", "cd", "A", "b,", "cd.", '"a"', "b -"]), min_size=1, max_size=8).map(
    " ".join
)


def marked(old_text, new_text, frontend="byte"):
    """Returns the old text with each change written as [old|new]."""
    tokenizer = Tokenizer(TextConfig(frontend), BYTE_VOCABULARY)
    old, new = (with_silence(tokenizer.split(text)) for text in (old_text, new_text))
    tokens = list(old.tokens)
    for change in reversed(find_changes(old, new, of_bytes=True)):
        tokens[change.old] = ["[", *old.tokens[change.old], "|", *new.tokens[change.new], "]"]
    return "".join(tokens).encode("latin-1").decode()


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("one, two. six", "one, ten. six", " one, [two|ten]. six "),
        ("one two six", "ten two one", " [one|ten] two [six|one] "),
        ("one two one two", "one ten one two", " one [two|ten] one two "),
        ("one six", "one two six", " one [|two ]six "),
        ("one. Six", "one two. Six", " one[| two]. Six "),
        ("One six.", "Two one six ten.", " [|Two ]One six[| ten]. "),
        ("one six", "one six ten", " one six[| ten] "),
        ("One two six.", "Two.", " [One |]two[ six|]. "),
        ("one, two six", "one six", " one[, two|] six "),
        ("one two. Six", "one ten and six", " one [two. |ten and ]Six "),
        ("one two six", "One, two six!", " one two six "),
        ("we're 5% off", "were 5 off", " [we're 5%|were 5] off "),
        ("он был тут", "он быв тут", " он [был|быв] тут "),  # the last byte of л is that of », and no punctuation
        ("我爱北京。", "我爱南京。", " 我爱[北|南]京。 "),
    ],
)
def test_only_what_sounds_different_changes(old, new, changes):
    assert marked(old, new) == changes


@settings(derandomize=True, deadline=None)
@given(words, words)
def test_the_changes_give_the_new_words_and_spare_the_outer_silence(old_text, new_text):
    tokenizer = Tokenizer(TextConfig("byte"), BYTE_VOCABULARY)
    old, new = (with_silence(tokenizer.split(text)) for text in (old_text, new_text))
    tokens = list(old.tokens)
    for change in reversed(find_changes(old, new)):
        assert 0 < change.old.start <= change.old.stop < len(old.tokens)
        assert change.new.start <= change.new.stop
        tokens[change.old] = new.tokens[change.new]

    def spoken(text):
        return "".join(char for char in text.lower() if char not in ',."-').split()

    assert spoken("".join(tokens)) == spoken(new_text)
