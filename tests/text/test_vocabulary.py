import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.peers import PEERS, f5_tts
from tts_core.base.errors import UserError
from tts_core.text.tokenizer import BYTE_VOCABULARY
from tts_core.text.vocabulary import Vocabulary


def read(tmp_path, content):
    path = tmp_path / "tokens.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Vocabulary.read(path)


def test_building_sorts_and_extending_keeps_ids():
    vocabulary = Vocabulary.build("ca\tc")
    assert vocabulary.tokens == (" ", "\t", "a", "c")
    assert vocabulary.extended("dcb").tokens == (" ", "\t", "a", "c", "b", "d")
    assert vocabulary.ids("c a") == [3, 0, 2]
    assert vocabulary != Vocabulary((" ", "\t", "c", "a"))


def test_unknown_tokens_are_listed_once_with_code_points():
    with pytest.raises(UserError, match=r"'é' \(U\+00E9\), 'а' \(U\+0430\)\. "):
        Vocabulary.build("a").ids("aééа")


@given(st.lists(st.text(min_size=1, max_size=4)))
@example(["▁", "▁the", "<U+0041>", "A", "<U+2581>", "<", "\u3000", "a b", "0", "\ufeff", "\U0010ffff"])
@example(list(BYTE_VOCABULARY.tokens))
@settings(derandomize=True, deadline=None)
def test_any_tokens_round_trip_as_a_k2_symbol_table(tokens):
    vocabulary = Vocabulary.build(tokens)
    table = vocabulary.dumps()
    assert Vocabulary.parse(table, "table") == vocabulary
    assert [line.split()[1:] for line in table.splitlines()] == [[str(index)] for index in range(len(vocabulary))]


@pytest.mark.parametrize(
    "vocabulary", [BYTE_VOCABULARY, Vocabulary.build(["0", "1", "ni3", "▁", "\u3000", "\x85", "\u2028", "\x1c"])]
)
def test_round_trip_as_an_f5_list(tmp_path, vocabulary):
    assert read(tmp_path, vocabulary.dumps_f5()) == vocabulary


@pytest.mark.parametrize(
    "content",
    [
        "▁ 0\na 1\n1 2\n",
        "  0\na 1\n1 2\n",
        "\ufeff1\t2\r\n\r\n▁\t0 \r\n a  1",
        " \na\n1\n",
        " \r\na\r\n1\r\n\r\n",
        "\na\n1\n",
        "\ufeff \na\n1",
    ],
)
def test_every_spelling_of_a_file_gives_the_same_ids(tmp_path, content):
    assert read(tmp_path, content).tokens == (" ", "a", "1")


def test_the_space_may_have_any_id(tmp_path):
    assert read(tmp_path, "_ 0\n^ 1\n  2\n").tokens == read(tmp_path, "_\n^\n \n").tokens == ("_", "^", " ")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("symbol id\n▁ 0\n", "line 1: expected a symbol"),
        ("▁ 0\na 0\n", "line 2: id 0 is used twice"),
        ("▁ 0\na 2\n", "no symbol for id 1"),
        (" \na\nb\na\n", "both id 1 and id 3"),
        (" \na\n\nb\n", "line 3: expected one token"),
        (" \na \nb \n", "line 2: expected one token"),
        ("▁;0\na;1\n", "neither a tokens.txt"),
        ("▁ 0\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, content, message):
    with pytest.raises(UserError, match=f"tokens.txt.*{message}"):
        read(tmp_path, content)


def test_the_published_f5_vocabulary_has_the_ids_that_f5_gives_it():
    utils = f5_tts("model.utils")
    path = PEERS / "f5_tts/infer/examples/vocab.txt"
    expected, size = utils.get_tokenizer(str(path), "custom")
    vocabulary = Vocabulary.read(path)
    assert len(vocabulary) == size == 2545
    assert vocabulary.ids(expected) == list(expected.values())
    assert vocabulary.dumps_f5() == path.read_text(encoding="utf-8")
    assert Vocabulary.parse(vocabulary.dumps(), "table") == vocabulary
