import contextlib
import csv
import io
import logging
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.data.corpus.jsonl import parse_jsonl
from tts_core.data.corpus.table import parse_table

SOURCE = Path("metadata.csv")
CLEAN = [("a1", "Well, she said it.", "anna"), ("a2", 'He said "no"; twice.', "bob"), ("a3", "Café at 3.50", "anna")]
seeded = settings(derandomize=True, deadline=None, max_examples=200)


def parsed(text, parse=parse_table):
    return [row.fault.cause if row.fault else (row.audio, row.text, row.speaker) for row in parse(text, SOURCE)]


def texts(text):
    return [row.fault.cause if row.fault else row.text for row in parse_table(text, SOURCE)]


def saved(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, lineterminator="\n", **dialect).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", "|\t,;")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(
    "above",
    [
        [],
        [("id", "text", "speaker")],
        [(" File Name ", "TRANSCRIPT", "Speaker-ID")],
        [("My corpus, take 2",), ("Exported:", "2024-01-02"), (), ("wav", "sentence", "client_id")],
    ],
)
@pytest.mark.parametrize("padding", [(), ("", "")])
def test_saved_tables_give_the_clean_rows(delimiter, quoting, above, padding):
    rows = [(*row, *padding) for row in [*above, CLEAN[0], (), *CLEAN[1:], ("", "", "")]]
    assert parsed(saved(rows, delimiter=delimiter, quoting=quoting)) == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nid;text\na;One, two.\nb;Three\n",
        "sep=:\na:One, two.\nb:Three",
        "a | One, two. \n\n  \nb | Three |\n",
        "text,path\nOne, two.,a\nThree,b\n",
        "a,One, two.\nb,Three\n",
        "id,text\na,One, two.\nb,Three,,\n",
        "id, text\na, One, two.\nb, Three\n",
        "a,One, two.\nb,Three,\n",  # opened in a spreadsheet and saved again
        'id|text\n"a|One, two."\nb|Three\n',  # the same, of a pipe file
        'a\t"One, two."\nb\tThree\n',  # Excel's tab-separated text
        "id|text\na|One, two.\nid|text\nb|Three\n",  # two files joined
        "a|One, two.\nid|text\nb|Three\n",  # sorted with its header
        ',file,text,duration\n0,a,"One, two.",1.5\n1,b,Three,2.0\n',  # pandas
        "a||One, two.\nb||Three\n",
    ],
)
def test_typed_tables_give_the_clean_rows(text):
    assert parsed(text) == [("a", "One, two.", None), ("b", "Three", None)]


@pytest.mark.parametrize("delimiter", "|\t,;")
@pytest.mark.parametrize("ids", [("a.wav", "b.wav", "c.wav"), ("a", "b", "c"), ("001", "002", "003")])
@pytest.mark.parametrize("last", ["He left.", 'He left."', '"He left" at once'])
@pytest.mark.parametrize("has_header", [False, True])
def test_an_unclosed_quote_swallows_no_row(delimiter, ids, last, has_header):
    typed = ['"Well, she said', "Next one.", last]
    lines = [("id", "text")] * has_header + list(zip(ids, typed, strict=True))
    assert texts("\n".join(map(delimiter.join, lines))) == typed


@pytest.mark.parametrize("delimiter", "|\t,;")
def test_a_quoted_line_break_stays_in_its_field_and_later_lines_keep_their_numbers(delimiter):
    text = saved([("id", "text"), ("a", 'One.\n\nWell, "two".'), ("b", "Three")], delimiter=delimiter)
    assert [(row.line, row.text) for row in parse_table(text, SOURCE)] == [(2, 'One.\n\nWell, "two".'), (5, "Three")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a|"Hello, you."\nb|She left.', ['"Hello, you."', "She left."]),
        ('a|"Hello," she said, "you."', ['"Hello," she said, "you."']),
        ('a|"""Hello."""\nb|"x|y"', ['"Hello."', "x|y"]),
        ('"a"|"Hello."', ["Hello."]),
        ('id|text\n1|"One"\n2|"Two"\n3|"Three"', ["One", "Two", "Three"]),
        ('a\t"Hello, you."\nb\tShe said "go".', ['"Hello, you."', 'She said "go".']),
        ('a,"Hello."\nb,"Yes", he said', ["Hello.", '"Yes", he said']),
    ],
)
def test_quotes_come_off_only_if_they_are_the_files_own(text, expected):
    assert texts(text) == expected


def test_text_stays_as_typed():
    typed = ["NA", "007", "two  spaces\xa0and\u2028more", "e\u0301 ｆｕｌｌ", "=1+1", "# one", "back\\slash\ttab"]
    assert texts("\n".join(f"a{index}|{text}" for index, text in enumerate(typed))) == typed


def test_commas_of_a_two_column_file_stay_in_the_text():
    typed = ["Well, yes", "It cost 1,000 dollars, or more", "And so,", "No comma", "Hello,world"]
    assert texts("\n".join(f"a{index},{text}" for index, text in enumerate(typed))) == typed
    assert texts("a,Yes, sir\nb,No, sir\nc,Maybe, sir") == ["Yes, sir", "No, sir", "Maybe, sir"]
    assert texts("a,नमस्ते |\nb,धन्यवाद |") == ["नमस्ते |", "धन्यवाद |"]


@pytest.mark.parametrize(
    ("text", "first", "said"),
    [
        ("a|In 1455 it was.|In fourteen fifty-five it was.\nb|Yes.|Yes.", ("a", "In 1455 it was.", None), "normalised"),
        ("a|有3个人来了|有三个人来了", ("a", "有3个人来了", None), "normalised"),
        ("a|Hello there.|anna\nb|Good day.|bob", ("a", "Hello there.", "anna"), "speaker from column 3"),
        ("a|Hello there.|anna\nb|Good day.", ("a", "Hello there.", "anna"), "speaker from column 3"),
        ("a|I am Anna.|Anna\nb|Anna is here.|Anna", ("a", "I am Anna.", "Anna"), "speaker from column 3"),
        ("a|one|anna\nb|two|anna", ("a", "one", "anna"), "speaker from column 3"),
        ("a.wav|7|Hello there.\nb.wav|9|Good day.", ("a.wav", "Hello there.", "7"), "speaker from column 2"),
        ("a,Well, I do.,anna\nb,Good day.,anna", ("a", "Well, I do.", "anna"), "speaker from column 3"),
        ("Hello there.|a.wav\nGood day.|b.wav", ("a.wav", "Hello there.", None), "audio from column 2"),
        ("0,a.wav,Hello there.\n1,b.wav,Good day.", ("a.wav", "Hello there.", None), "text from column 3"),
        ("Smith, J 1|Hello there.", ("Smith, J 1", "Hello there.", None), "text from column 2"),
    ],
)
def test_columns_without_a_header_are_judged_and_announced(text, first, said, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tts_core"), "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "tts_core"):
        assert parsed(text)[0] == first
    assert said in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a|one|anna\nb|two|bob", "line 1.*add a header line"),
        ("a|Good day to you.|Guten Tag, mein Herr.", "add a header line"),
        ("a|Hello there.|1.5\nb|Good day.|2.5", "add a header line"),
        ("a|anna|en|Hello there.\nb|anna|en|Good day.", "add a header line"),
        ("file,duration,speaker\na.wav,1.5,anna\nb.wav,2.5,anna", "line 1: the header has no transcript column"),
        ("id|text|Text\na|x|y", "two columns are named"),
        ("\na Hello there", "line 2: no pipe, tab"),
    ],
)
def test_an_ambiguous_table_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_table(text, SOURCE)


def test_a_stray_delimiter_costs_only_its_row():
    assert texts("a|One.\nb|either|or\nc|Three.") == ["One.", "too many fields", "Three."]
    assert texts("id,text,speaker\na,1,000 men,anna\nb,Two.,anna") == ["too many fields", "Two."]
    assert texts("id,text,,\na,One.,,redo\nb,Two.,,") == ["too many fields", "Two."]


@seeded
@given(
    st.lists(st.text('ab é"|,;\t', min_size=1).filter(str.strip), min_size=1, max_size=5),
    st.sampled_from("|\t,;"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read_back(typed, delimiter, quoting):
    rows = [("id", "text"), *((f"{index}.wav", text) for index, text in enumerate(typed))]
    assert texts(saved(rows, delimiter=delimiter, quoting=quoting)) == [text.strip() for text in typed]


@seeded
@given(st.lists(st.text('ab "|,;\t'), min_size=1, max_size=6), st.sampled_from("|\t,;"))
def test_no_typing_loses_a_row(typed, delimiter):
    text = f"id{delimiter}text\n" + "\n".join(f"{index}.wav{delimiter}{text}" for index, text in enumerate(typed))
    assert [(row.line, row.audio) for row in parse_table(text, SOURCE)] == [
        (index + 2, f"{index}.wav") for index in range(len(typed))
    ]


@seeded
@given(st.lists(st.sampled_from([*'a1 "|,;\t\n\ufeff[]{}:', ".wav", "id", "text", "sep="])).map("".join))
def test_any_text_gives_rows_in_order_or_a_message(text):
    for parse in (parse_table, parse_jsonl):
        with contextlib.suppress(UserError):
            lines = [row.line for row in parse(text, SOURCE)]
            assert lines == sorted(lines) and all(1 <= line <= text.count("\n") + 1 for line in lines)


def test_jsonl_rows_and_their_faults():
    lines = [
        '{"audio_filepath": "a.wav", "text": " \\"Hi\\" ", "speaker": 12, "duration": 1.5}',
        "",
        '{"ID": 1.10, "Sentence": 42, "speaker": null}',
        '{"audio": {"path": "c.wav"}, "text": "x"},',
        '{"audio": "d.wav", "text": "cut short',
        '{"audio": "e.wav", "text": ["x"]}',
        '{"audio": "f.wav", "text": "\\ud800"}',
        '{"audio": "g.wav"}',
        "[" * 100_000,
    ]
    assert parsed("\n".join(lines), parse_jsonl) == [
        *[("a.wav", '"Hi"', "12"), ("1.10", "42", None), ("c.wav", "x", None)],
        *["not a JSON object", "a value is not text", "a value is not text", 'no "text" key', "not a JSON object"],
    ]


def test_a_json_array_gives_a_row_for_each_object():
    text = '[\n {\n  "audio": "a",\n  "text": "One"\n },\n {"audio": "b", "text": "Two"}\n]\n'
    assert [(row.line, row.text) for row in parse_jsonl(text, SOURCE)] == [(2, "One"), (6, "Two")]


def test_reading_metadata_loads_neither_torch_nor_lhotse():
    code = "import sys, tts_core.data.corpus.sources; sys.exit('torch' in sys.modules or 'lhotse' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
