import contextlib
import csv
import io
import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tts_core.base.errors import UserError
from tts_core.data.corpus.columns import text_checksum
from tts_core.data.corpus.jsonl import parse_jsonl
from tts_core.data.corpus.table import parse_table

SOURCE = Path("metadata.csv")
CLEAN = [("a1", "Well, she said it.", "anna"), ("a2", 'He said "no"; twice.', "bob"), ("a3", "Café at 3.50", "anna")]
COMMANDS = [(word, name) for word in ("yes", "no") for name in ("anna", "bob", "carl", "dave")]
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


def test_the_guard_against_formulas_comes_off_only_in_our_own_table():
    assert texts("audio\ttext\tmade_by\na\t'- Yes.\tmachine") == ["- Yes."]
    assert texts("audio\ttext\na\t'- Yes.") == ["'- Yes."]


def test_only_an_uncorrected_row_of_our_own_table_stays_machine_made():
    edits = [
        ("Café au lait.", "machine"),
        ("Cafe\u0301\xa0au lait.", "Machine."),
        ("Tea.", "machine"),
        ("Café au lait.", "user"),
    ]
    rows = "".join(f"\na.wav\t{text}\t{maker}\t{text_checksum('Café au lait.')}" for text, maker in edits)
    marks = [row.is_machine_made for row in parse_table(f"audio\ttext\tMade by\tchecksum{rows}", Path("a.tsv"))]
    assert marks == [True, True, False, False]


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
        ("a.wav|anna|EN|The mill is old.", ("a.wav", "The mill is old.", "anna"), "language from column 3"),
        ("a.wav|小明|zh|你好\nb.wav|小明|yue|早晨", ("a.wav", "你好", "小明"), "text from column 4"),
        ("\n".join(f"{n}.wav|{n}|Ask her again." for n in range(25)), ("0.wav", "Ask her again.", "0"), "speaker"),
        ("a|anna|good day\nb|anna|see you\nc|bob|so long", ("a", "good day", "anna"), "speaker from column 2"),
        ("a,anna,Well, I do.\nb,anna,Good day.", ("a", "Well, I do.", "anna"), "speaker from column 2"),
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
        ("a|yes|anna\nb|no|bob\nc|yes|carl\nd|no|dave", "add a header line"),
        ("\n".join(f"{n}.wav|{word}|{name}" for n, (word, name) in enumerate(COMMANDS)), "add a header line"),
        ("\n".join(f"{n}.wav|{name}|{word}" for n, (word, name) in enumerate(COMMANDS)), "add a header line"),
        ("a|yes|Anna Lee\nb|yes|Bob Ray\nc|yes|Carl May", "add a header line"),
        ("audio,utterance\na.wav,utt001\nb.wav,utt002", "'utterance' holds ids or file names, such as 'utt001'"),
        ("audio,transcript\na.wav,texts/a.txt", "'transcript' holds ids or file names"),
        ("file,duration,speaker\na.wav,1.5,anna\nb.wav,2.5,anna", "line 1: the header has no transcript column"),
        ("id|text|Text\na|x|y", "two columns are named"),
        ("\na Hello there", "line 2: no pipe, tab"),
    ],
)
def test_an_ambiguous_table_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_table(text, SOURCE)


@pytest.mark.parametrize("delimiter", "|\t;,")
@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["a.wav|9.5|12.25|Well, I do.", "a.wav|13|15.5|Good day."], ("Well, I do.", None, 9.5, 12.25)),
        (["a.wav|9.5|2.5|Well, I do.", "a.wav|13|1.5|Good day."], ("Well, I do.", None, 9.5, 12)),
        (["7f|a.wav|Hello there.|1.5|anna", "8e|b.wav|Good day.|2.5|anna"], ("Hello there.", "anna", 0, None)),
        (["a.wav|yes|anna", "b.wav|no|bob"], ("yes", "anna", 0, None)),
    ],
)
def test_the_header_that_is_asked_for_works(delimiter, rows, expected):
    text = "\n".join(rows).replace("|", delimiter)
    with pytest.raises(UserError, match="add a header line") as error:
        parse_table(text, SOURCE)
    header = str(error.value).rpartition("such as ")[2].replace("<tab>", "\t")
    first, second = parse_table(f"{header}\n{text}", SOURCE)
    assert (first.text, first.speaker, first.start_s, first.end_s) == expected and not second.fault


@pytest.mark.parametrize(
    ("names", "times"),
    [
        ("start|end", "61.5|63"),
        ("Offset|Duration", "61.5|1.5"),
        ("Start Time (s)|End Time (s)", "61,5|63,0"),
        ("begin|stop", "00:01:01,500|00:01:03,000"),
        ("start_time|duration", "1:01.5|1.5 s"),
        ("start_ms|end_ms", "61500|63000"),
        ("onset|offset", "61.5|63"),
        ("duration|end|start", "9|6.3e1|61.5"),
    ],
)
def test_times_are_read_from_tables_and_json(names, times):
    entry = {"audio": "a.wav", **dict(zip(names.split("|"), times.split("|"), strict=True)), "text": "Well, yes."}
    texts = [(parse_table, saved([entry, entry.values()], delimiter=each)) for each in "|\t;,"]
    for parse, text in [*texts, (parse_jsonl, json.dumps(entry))]:
        assert [(row.text, row.start_s, row.end_s) for row in parse(text, SOURCE)] == [("Well, yes.", 61.5, 63)]


def test_times_that_are_missing_mean_the_whole_file_and_unclear_ones_cost_their_row():
    rows = parse_table("audio|start|end|text\na|||x\na|2||x\na||3|x\na|2|-1|x\na|soon|3|x\na|1.2.3|4|x", SOURCE)
    assert [(row.start_s, row.end_s) for row in rows[:4]] == [(0, None), (2, None), (0, 3), (2, None)]
    assert [row.fault and row.fault.cause for row in rows] == [None] * 4 + ["bad segment times"] * 2
    assert parsed("audio|duration|text\na|long|x") == [("a", "x", None)]
    assert texts("audio|start_sample|end_sample|text\na|0|8|x") == ["bad segment times"]


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("utterance", "utt001", "Two mills."),
        ("sentence", "17", "Two mills."),
        ("transcript", "a.txt", "Two mills."),
        ("utterance", "2 mills.", "2 mills."),
        ("text", "2", "2"),
    ],
)
def test_a_column_of_ids_is_no_transcript(name, value, expected):
    entry = {"audio": "a.wav", name: value, "normalized_text": "Two mills."}
    assert texts(saved([entry, entry.values()])) == [expected]
    assert parsed(json.dumps(entry), parse_jsonl) == [("a.wav", expected, None)]


COLUMN_WORDS = st.sampled_from(["audio", "text", "id", "file", "speaker", "start", "video", "We stream", "and so on"])
PROSE = st.tuples(
    st.lists(st.tuples(COLUMN_WORDS, st.sampled_from([", ", "; ", " "])).map("".join), max_size=5).map("".join),
    COLUMN_WORDS,
    st.sampled_from([".", "?", ""]),
).map("".join)


@seeded
@given(st.lists(PROSE, min_size=1, max_size=6), st.sampled_from("|\t,;"), st.sampled_from([".wav", ""]), st.booleans())
@example(["One.", "Two.", "We stream video, audio, text, and images.", "Four."], "|", ".wav", False)
@example(["One.", "Two.", "We stream video, audio, text, and images.", "Four."], ",", "", False)
def test_prose_with_delimiters_and_column_names_is_read_as_typed(typed, delimiter, suffix, has_header):
    rows = [(f"clip {index}{suffix}", text) for index, text in enumerate(typed)]
    text = "\n".join(map(delimiter.join, [("audio", "text")] * has_header + rows))
    assert parsed(text) == [(*row, None) for row in rows]


@seeded
@given(
    st.lists(st.lists(COLUMN_WORDS | st.sampled_from([*'|,;\t "']), min_size=1).map("".join), min_size=1, max_size=6),
    st.sampled_from("|\t,;"),
    st.booleans(),
)
def test_no_row_vanishes_whatever_its_transcript_holds(typed, delimiter, has_header):
    lines = [f"audio{delimiter}text"] * has_header + [f"{n}.wav{delimiter}{text}" for n, text in enumerate(typed)]
    with contextlib.suppress(UserError):
        found = [row.line for row in parse_table("\n".join(lines), SOURCE)]
        assert found == list(range(1 + has_header, len(lines) + 1))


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
