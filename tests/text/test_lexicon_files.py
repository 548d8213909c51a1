"""Lexicons as people write them: tables with any header, IPA, comments, and PLS."""

import logging

import pytest

from tts_core.base.errors import UserError
from tts_core.text.markup.lexicon import Lexicon

NGINX, SIOBHAN = {"nginx": "engine x"}, {"Siobhan": "/ʃɪˈvɔːn/"}
PLS = """<?xml version="1.0" encoding="{}"?>
<lexicon version="1.0" xmlns="http://www.w3.org/2005/01/pronunciation-lexicon" alphabet="ipa" xml:lang="en-US">
{}</lexicon>"""


@pytest.fixture
def entries(tmp_path):
    def entries(content, encoding="utf-8"):
        (tmp_path / "words").write_text(content, encoding)
        return Lexicon.read(tmp_path / "words").entries

    return entries


@pytest.mark.parametrize(
    "header",
    [
        *["Name,Pronunciation", "Word,Sounds like", "Word,Phonetic", "Word,Reading", "Wort,Aussprache"],
        *["Слово,Произношение", "Product,How to say it", "term,say_as", "Word / phrase,Phonetic spelling"],
        *["Abbr.,Meaning", "find,replace", "key,value"],
    ],
)
def test_a_header_is_no_entry(entries, header):
    assert entries(f"{header}\nnginx,engine x") == NGINX


@pytest.mark.parametrize("header", ["Word,Noise", "Brand,Reading"])
def test_half_a_header_is_refused_and_a_header_above_it_settles_that(entries, header):
    with pytest.raises(UserError, match=r"line 1: .* may be a header or an entry"):
        entries(f"{header}\nnginx,engine x")
    assert len(entries(f"word,pronunciation\n{header}\nnginx,engine x")) == 2


@pytest.mark.parametrize(
    "header", ["Szó;Kiejtés", "Schreibweise;Sprechweise", "Từ;Cách đọc", "Column A;Column B", "SZÓ;KIEJTÉS"]
)
def test_unknown_capitalised_titles_are_refused_with_the_way_to_settle_it(entries, header):
    with pytest.raises(UserError, match=r"line 1: .* may be a header or an entry, since .* word;pronunciation"):
        entries(f"{header}\nnginx;engine x")


@pytest.mark.parametrize(
    "header", ["sana;ääntämys", "λέξη;προφορά", "كلمة;نطق", "before;after", "left;right", "col1;col2", "原文;念法"]
)
def test_other_unknown_titles_are_an_entry_with_a_warning(entries, header, caplog):
    assert len(entries(f"{header}\nnginx;engine x")) == 2 and "may be a header, since" in caplog.text


def test_capitalised_titles_above_lower_case_readings_are_a_header(entries):
    assert list(entries("Szó;Kiejtés\nnginx;engine x\ngif;jif\nSQL;sequel")) == ["nginx", "gif", "SQL"]


@pytest.mark.parametrize(
    "entry",
    [
        *["gif,jif", "SQL,sequel", "Siobhan,shiv awn", "Nguyen,win", "brb,be right back", "k8s,kubernetes"],
        *["Dr,Doctor", "colonel,kernel", "Worcester,Wooster", "東京,Tokyo"],
        *["quinoa,keen-wah", "iOS,eye oh ess", "Hermione,Her-my-oh-nee", "重庆,崇庆", "Москва,Moscow", "cache,cash"],
    ],
)
def test_a_first_entry_is_known_by_its_form_or_its_sound(entries, entry, caplog):
    with caplog.at_level(logging.INFO, "tts_core"):
        assert len(entries(f"{entry}\nnginx,engine x")) == 2
    assert [record.levelname for record in caplog.records] == ["INFO"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("word,ipa\nSiobhan,ʃɪˈvɔːn\nbed,bed", SIOBHAN | {"bed": "/bed/"}),
        ("Word,Pronunciation (IPA)\nSiobhan,[ʃɪˈvɔːn]", SIOBHAN),
        ("word,respelling,ipa\nnginx,engine x,\nSiobhan,,/ʃɪˈvɔːn/", NGINX | SIOBHAN),
        ("Siobhan\tʃɪˈvɔːn\nnginx\tengine x\ntest\ttɛst", NGINX | SIOBHAN | {"test": "/tɛst/"}),
        ("MKB\tməktəb", {"MKB": "məktəb"}),
        ("IPA,eye pee ay", {"IPA": "eye pee ay"}),
        ("nginx\tengine x  # the web server", NGINX),
        ("#names\n// more\nnginx,engine x # web, a=b", NGINX),
        ("nginx=engine x\t// the web server", NGINX),
        ("nginx\tengine x\t# the web server", NGINX),
        ("C#\tsee sharp\n#1\tfirst\nPress #\tpress it", {"C#": "see sharp", "#1": "first", "Press #": "press it"}),
        ("nginx => engine x\na -> b\nc → d\ne = f", NGINX | {"a": "b", "c": "d", "e": "f"}),
        ("| Word | Say as |\n|---|:--|\n| nginx | engine x |", NGINX),
        ("a->b\tnext", {"a->b": "next"}),
        ("[names]\n; ours, theirs\n/* all */\nnginx=engine x ; the server\n%=percent", NGINX | {"%": "percent"}),
        ("nginx: engine x  # web\nSQL: sequel, please", NGINX | {"SQL": "sequel, please"}),
        ("nginx - engine x", NGINX),
        ("nginx    engine x", NGINX),
        ("Siobhan ʃɪˈvɔːn", SIOBHAN),
        ("Re: you\tabout you", {"Re: you": "about you"}),
        ('{\n "nginx": "engine x"\n}', NGINX),
    ],
)
def test_phonemes_comments_and_arrows(entries, content, expected):
    assert entries(content) == expected


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16"])
def test_pls_gives_each_grapheme_its_preferred_or_first_reading(entries, encoding):
    lexemes = """
    <lexeme><grapheme>brb</grapheme><grapheme>b.r.b.</grapheme><alias>be right
      back</alias><phoneme>bɜːb</phoneme></lexeme>
    <lexeme><grapheme>Siobhan</grapheme><alias>no</alias></lexeme>
    <lexeme><grapheme>Siobhan</grapheme><alias>nor</alias><phoneme prefer="true">ʃɪˈvɔːn</phoneme></lexeme>"""
    expected = SIOBHAN | dict.fromkeys(["brb", "b.r.b."], "be right back")
    assert entries(PLS.format(encoding, lexemes), encoding) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLS.format("UTF-8", "<lexeme>"), r"not well-formed PLS .*line 3"),
        (PLS.format("UTF-8", "<lexeme><grapheme>a</grapheme></lexeme>"), "lexeme 1: expected"),
        (PLS.format("UTF-8", '<lexeme><grapheme>a</grapheme><phoneme alphabet="x-sampa">eI</phoneme></lexeme>'), "IPA"),
        ('<!DOCTYPE lexicon [<!ENTITY a "b">]><lexicon/>', "DOCTYPE"),
        ('<?xml version="1.0"?><words/>', "not a PLS"),
        ('{"a": "b",}', "not valid JSON"),
        ('{"a": 1}', "expected a respelling"),
        ("TOMATO  T AH0 M EY1 T OW2", "is ARPAbet"),
    ],
)
def test_a_faulty_file_is_explained(entries, content, message):
    with pytest.raises(UserError, match=message):
        entries(content)
