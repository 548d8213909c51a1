"""What a model makes of pasted text, of SSML's readings and of a lexicon."""

import io
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.peers import PEERS
from tts_core.base.errors import UserError
from tts_core.cli.main import main
from tts_core.text.building import cover, new_tokenizer
from tts_core.text.languages import LanguageChoice
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.reader import Reader
from tts_core.text.script import read
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

LOWER = string.ascii_lowercase


def of_characters(chars, **entries):
    return Reader.of(Tokenizer(TextConfig(), Vocabulary.build(chars)), Lexicon(entries))


def of_phonemes(
    corpus="The quick brown fox jumps over a lazy dog, yes. Each father thought so? Measure a thing.", **entries
):
    pytest.importorskip("piper")
    return Reader.of(cover(new_tokenizer(TextConfig("espeak", "en"), [], 0), [corpus])[0], Lexicon(entries))


def spoken(reader, text):
    return "".join(reader.tokenizer.split(read(reader, text)).tokens)


@pytest.mark.parametrize(
    ("chars", "pasted", "expected"),
    [
        (LOWER + "\"'-", "Say “billing” if you’d like — José", 'say "billing" if you\'d like - jose'),
        (LOWER + "-", "wait—no", "wait - no"),
        (LOWER + ",.", "wait—no… (it’s “fine”) well-known! 😀", "wait, no... its fine, well known."),
        (LOWER, "a, b; and/or c?", "a b and or c"),
        (LOWER + "?1", "Straße Ｂ１ ﬁn Łódź؟", "strasse b1 fin lodz?"),
        ("МИРЕЛКА.", "мир ёлка́!", "МИР ЕЛКА."),
        (LOWER, "one\u200e two\u200f", "one two"),
    ],
)
def test_pasted_characters_become_the_nearest(chars, pasted, expected):
    assert spoken(of_characters(chars), pasted) == expected


def test_a_syllable_that_the_corpus_lacks_becomes_the_nearest_that_it_has():
    reader = Reader.of(cover(new_tokenizer(TextConfig("pinyin"), [], 0), ["羊，山，他，好。"])[0], Lexicon())
    assert spoken(reader, "样，三，大，上。") == " yang2， shan1， ta1， shan1。"


def test_f5s_vocabulary_gets_the_marks_that_it_lacks():
    reader = Reader.of(Tokenizer.load(PEERS / "f5_tts/infer/examples/vocab.txt", TextConfig("pinyin")), Lexicon())
    assert spoken(reader, "他说：『好的』（行）。") == spoken(reader, '他说:"好的"(行)。')
    assert spoken(reader, '<speak>银<phoneme ph="xing2">行</phoneme></speak>') == " yin2 xing2"


@given(st.text(LOWER + "ÉñØ ’“”—…()[]*/_!?:;,.😀™\u0301\x07", max_size=20), st.sampled_from(["", ".", ",.", ",.-'\"?"]))
@settings(derandomize=True, deadline=None, max_examples=200)
def test_latin_text_is_always_spoken_with_its_letters(text, marks):
    tokens = iter(spoken(of_characters(LOWER + marks), f"a {text}"))
    assert all(letter in tokens for letter in text if letter in LOWER)


def test_replacements_are_reported_once_and_digits_without_a_match_are_refused(caplog):
    reader = of_characters(LOWER)
    read(reader, "café")
    read(reader, "é ñ")
    read(reader, "café")
    assert [message.split("'")[1::2] for message in caplog.messages] == [["café", "cafe"], ["é", "e"], ["ñ", "n"]]
    with pytest.raises(UserError, match=r"'7' .*--language CODE"):
        read(reader, "a 7")


def test_a_phoneme_that_the_corpus_lacked_becomes_the_nearest(caplog):
    assert spoken(of_phonemes("She sat in the cab."), "beige 🜀") == "bˈɪɪʃ"
    assert "'ʒ' by 'ʃ'" in caplog.text and "'🜀' by nothing" in caplog.text


def test_given_phonemes_replace_the_words_own():
    reader = of_phonemes(Siobhan="/ʃɪˈvɔ:n/")
    assert spoken(reader, "Siobhan's dog, Siobhan?") == "ʃɪvˈɔːnz dˈɑːɡ, ʃɪvˈɔːn?"
    text = read(reader, '<speak>The <phoneme alphabet="ipa" ph="ˈi.grə ˈd͡ʒo">水 2</phoneme> fox</speak>')
    tokens, words = reader.tokenizer.split(text)
    assert "".join(tokens).startswith("ðɪ") and "".join(tokens).endswith(" ˈiɡɹə dʒˈo fˈɑːks")
    assert [word.text for word in words] == ["The", "水 2", "fox"]
    assert len(reader.chunks(text, 8)) == 3
    with pytest.raises(UserError, match="not IPA"):
        read(reader, '<speak><phoneme ph="T AH0 M">a</phoneme></speak>')


def test_what_a_model_cannot_honour_is_said_and_its_words_are_spoken(caplog):
    text = '<speak><phoneme ph="ə">a</phoneme> <a:effect>b</a:effect> <say-as interpret-as="x">c</say-as></speak>'
    assert spoken(of_characters(LOWER), text) == "a b c"
    assert all(tag in caplog.text for tag in ("<phoneme>", "<a:effect>", '<say-as interpret-as="x">'))


@pytest.mark.parametrize(
    ("language", "attributes", "written", "expected"),
    [
        ("en", '"characters"', "ab-1", "A B dash one"),
        ("en", '"digits"', "1905", "one nine zero five"),
        ("en", '"cardinal"', "1984", "one thousand nine hundred and eighty four"),
        ("en", '"ordinal"', "XXI", "twenty first"),
        ("en", '"telephone"', "5550142", "five five five oh one four two"),
        ("en", '"date" format="dmy"', "01/02/2024", "February first, twenty twenty four"),
        ("en", '"date" format="ym"', "1999-12", "December nineteen ninety nine"),
        ("en", '"fraction"', "5/4", "five quarters"),
        ("zh", '"digits"', "2024", "二零二四"),
        ("zh", '"date" format="md"', "03-02", "三月二日"),
        ("fr", '"ordinal"', "3", "troisième"),
    ],
)
def test_say_as(language, attributes, written, expected):
    reader = Reader(TextConfig(spell_out=language))
    assert read(reader, f"<speak><say-as interpret-as={attributes}>{written}</say-as></speak>") == expected


def test_the_language_can_be_chosen():
    imported = Reader(TextConfig("pinyin", "auto"))
    choices = [LanguageChoice(), LanguageChoice("fra"), LanguageChoice("fr", "none")]
    assert [read(imported.chosen(each, Lexicon()), "3 pommes") for each in choices] == [
        "three pommes",
        "trois pommes",
        "3 pommes",
    ]
    assert spoken(of_phonemes().chosen(LanguageChoice("de"), Lexicon()), "8") != spoken(of_phonemes(), "8")


def test_a_lexicon_matches_whole_words_and_the_longest_phrase():
    entries = {
        "sql": "sequel",
        "SQL Server": "the server",
        "US": "you ess",
        "don": "dawn",
        "C++": "see",
        "重庆": "崇庆",
    }
    reader = Reader(TextConfig(), lexicon=Lexicon(entries))
    text = "Sql, then SQL  Server and MySQL tell us US; don’t, Don’s C++ 在重庆市"
    assert read(reader, text) == "sequel, then the server and MySQL tell us you ess; don’t, dawn’s see 在崇庆市"
    assert read(reader, '<speak><sub alias="sql">a</sub> sql</speak>') == "sql sequel"


@pytest.mark.parametrize(
    "content",
    [
        "gif\tjif\nNew York\t/nu jɔɹk/\n",
        "\ufeff# names\r\ngif = jif\r\n\r\nNew  York = /nu jɔɹk/",
        'My words;;\n;;\nNote;Pronunciation;Word\nx;jif;gif\n;"/nu jɔɹk/";"New York"\n',
        "word,respelling\ngif, jif\nNew York,/nu jɔɹk/,\n",
    ],
)
def test_a_lexicon_is_read_however_it_was_saved(tmp_path, content):
    (tmp_path / "words").write_text(content, newline="")
    assert Lexicon.read(tmp_path / "words").entries == {"gif": "jif", "New York": "/nu jɔɹk/"}


@pytest.mark.parametrize(
    ("content", "message"), [("a\tb\nc d\n", "line 2: expected"), ("a\tb\n\na\tc", "line 3: 'a' already")]
)
def test_a_faulty_lexicon_is_explained(tmp_path, content, message):
    (tmp_path / "words").write_text(content)
    with pytest.raises(UserError, match=message):
        Lexicon.read(tmp_path / "words")


def test_normalize_prints_a_line_for_each_even_after_a_fault(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("I have $2.\n\n<speak>a\nNo.\r\n"))
    with pytest.raises(SystemExit, match="1"):
        main(["normalize", "--spell-out", "en"])
    output = capsys.readouterr()
    assert output.out == "I have two dollars.\n\n\nNo.\n" and "line 3: the SSML" in output.err
