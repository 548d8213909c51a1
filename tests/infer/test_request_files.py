import gzip
import json
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse import CutSet, MonoCut, SupervisionSegment
from lhotse.testing.dummies import dummy_recording

from tts_core.base.errors import UserError
from tts_core.infer import request_files
from tts_core.infer.request import Request
from tts_core.infer.request_files import read_requests

SEED_TTS = 'u1|"Well, she said|p/a.wav|Héllo, there.\nu2|Two.|/abs/b.wav|"Second."|wavs/u2.wav\n'
LIBRISPEECH_PC = '12-34-0009\t4.3\tNot good"!\t12-56-0000\t6.6\t"So | there\n'


@pytest.fixture
def read(tmp_path):
    def read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_requests(tmp_path / name, **options)

    return read


def cut(name, duration_s, speaker="a", recorded=True, texts=None):
    texts = [f"text of {name}"] if texts is None else texts
    recording = dummy_recording(0, duration_s) if recorded else None
    supervisions = [SupervisionSegment(name, "r", 0, duration_s, text=text, speaker=speaker) for text in texts]
    return MonoCut(name, 0, duration_s, 0, supervisions, recording=recording)


def jsonl(*cuts):
    return "".join(json.dumps(cut.to_dict()) + "\n" for cut in cuts)


def prompts(requests):
    return {request.id: request.prompt_audio and request.prompt_audio.id for request in requests}


def test_plain_text_counts_only_lines_with_text(read):
    requests = read("a.TXT", "\ufeffOne | two\tthree\r\n\r\n  \r\n\ufeff {x}\u2028y \r\n")
    assert requests == [Request("000001", "One | two\tthree"), Request("000002", "{x}\u2028y")]


def test_jsonl(read, tmp_path):
    first = {"ID": 7, "Text": "Hi", "prompt_audio": "a.wav", "prompt_text": "A", "duration": 3}
    second = {"id": "b", "text": "Yo", "duration": None, "reference_audio": "/r.wav"}
    assert read("a.jsonl", f"\ufeff{json.dumps(first)}\r\n\r\n{json.dumps(second)}") == [
        Request("7", "Hi", tmp_path / "a.wav", "A", 3.0),
        Request("b", "Yo", reference_audio=Path("/r.wav")),
    ]


def test_a_conversion_needs_no_text_and_its_prompt_may_bring_tokens(read, tmp_path):
    row = {"id": "c", "source_audio": "s.wav", "prompt_audio": "a.wav", "prompt_tokens": [0, 7]}
    expected = Request("c", "", tmp_path / "a.wav", source_audio=tmp_path / "s.wav", prompt_tokens=(0, 7))
    assert read("a.jsonl", json.dumps(row)) == [expected]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ('{"id": 1, "text": "a", "promt_text": "b"}', "unknown key 'promt_text'"),
        ('{"id": 1, "text": "a", "speed": 0}', "speed must be from 0.25 to 4"),
        ('{"id": 1, "text": "a", "pitch": NaN}', "pitch must be from -12 to 12"),
        ('{"id": 1, "text": "a", "seed": 1.5}', "seed must be a whole number"),
        ('{"id": 1, "text": 5}', "text must be a string"),
        ('{"id": true, "text": "a"}', "id must be"),
        ('{"id": 1, "text": "a", "duration": "3.5"}', "duration must be a number"),
        ('{"id": 1, "text": "a", "duration": NaN}', "positive"),
        ('{"id": 1, "text": "a", "duration": 0}', "positive"),
        ('{"id": 1, "text": "a", "duration": 1' + "0" * 400 + "}", "positive"),
        ('{"id": 1, "text": "a", "TEXT": "b"}', "differ only in case"),
        ('{"id": 1, "text": "\\ud800"}', "surrogates"),
        ('{"text": "a"}', "id is missing"),
        ('{"id": 1, "source_audio": " "}', "text is missing"),
        ('{"id": 1, "text": "a", "prompt_tokens": "1 2"}', "prompt_tokens must be a list of whole numbers"),
        ('{"id": 1, "text": "a", "prompt_tokens": [1, 2.5]}', "prompt_tokens must be a list of whole numbers"),
        ('{"id": 1, "text": "a"', "one JSON object a line"),
        ("[1]", "one JSON object a line"),
    ],
)
def test_a_bad_json_row_is_named_by_its_line(read, row, message):
    with pytest.raises(UserError, match=f"a.jsonl, line 3: .*{message}"):
        read("a.jsonl", '{"id": 0, "text": "fine"}\n\n' + row)


@pytest.mark.parametrize(
    "content",
    [
        SEED_TTS,
        "\ufeff" + SEED_TTS.replace("\n", "\r\n\r\n"),
        SEED_TTS.replace("|", " | "),
        SEED_TTS.replace("|", "\t"),
        SEED_TTS.replace("\n", "||\n||||\n"),
        SEED_TTS.replace("u1|", "u1.WAV|"),
        "ID|Prompt text|Prompt wav|Text\n" + SEED_TTS,
        '"u1"|"""Well, she said"|"p/a.wav"|"Héllo, there."\n' + SEED_TTS.split("\n")[1],
    ],
)
def test_seed_tts_as_people_save_it(read, tmp_path, content):
    assert read("meta.lst", content) == [
        Request("u1", "Héllo, there.", tmp_path / "p/a.wav", '"Well, she said'),
        Request("u2", '"Second."', Path("/abs/b.wav"), "Two.", reference_audio=tmp_path / "wavs/u2.wav"),
    ]


def test_librispeech_pc(read, tmp_path):
    root = Path("/test-clean")
    assert read("pc.lst", LIBRISPEECH_PC, audio_dir=root) == [
        Request(
            "12-56-0000",
            '"So | there',
            root / "12/34/12-34-0009.flac",
            'Not good"!',
            None,
            root / "12/56/12-56-0000.flac",
        )
    ]
    assert read("pc.lst", LIBRISPEECH_PC)[0].prompt_audio == tmp_path / "12/34/12-34-0009.flac"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("A title|||\n" + SEED_TTS, "line 1: the text is empty"),
        (SEED_TTS.replace("|", ";"), "line 1: found 1 column"),
        (SEED_TTS + "u3|p/a.wav|Prompt.|Text.", "line 3: 'Prompt.' is not an audio file"),
        (SEED_TTS + "u3|Prompt.|p/a.wav|This|or that", "line 3: 'or that' is not an audio file"),
        (LIBRISPEECH_PC + "a\tb", "line 2: expected the six"),
        (LIBRISPEECH_PC.replace("12-34-0009", "../x"), "line 1: '../x' is not a LibriSpeech id"),
    ],
)
def test_a_bad_list_is_named_by_its_line(read, content, message):
    with pytest.raises(UserError, match=message):
        read("meta.lst", content)


@pytest.mark.parametrize("name", ["cuts.jsonl", "cuts.jsonl.gz"])
def test_a_cutset_prompts_in_turn_from_the_same_speaker(tmp_path, name):
    cuts = [cut("a1", 4), cut("b1", 5, "b"), cut("a2", 5), cut("a3", 6), cut("b2", 5, "b"), cut("c", 5, "c")]
    CutSet.from_cuts(cuts).to_file(tmp_path / name)
    requests = read_requests(tmp_path / name)
    assert prompts(requests) == {"a1": "a2", "b1": "b2", "a2": "a3", "a3": "a1", "b2": "b1", "c": None}
    assert requests[0] == Request("a1", "text of a1", cuts[2], "text of a2", reference_audio=cuts[0])


def test_with_no_prompt_of_a_good_length_the_shortest_serves(read):
    cuts = [cut("short", 1, None), cut("longer", 2, None), cut("good", 5, None), cut("x", 11, "b"), cut("y", 13, "b")]
    assert prompts(read("c.jsonl", jsonl(*cuts))) == {
        "short": "good",
        "longer": "good",
        "good": "short",
        "x": None,
        "y": "x",
    }


def test_a_prompt_needs_audio_and_one_transcript(read):
    cuts = [cut("a", 4), cut("silent", 4, recorded=False), cut("two", 4, texts=["x", "y"]), cut("bare", 4, texts=[])]
    requests = read("c.jsonl", jsonl(*cuts))
    assert prompts(requests) == {"a": None, "silent": "a", "two": "a", "bare": None}
    assert [request.text for request in requests[2:]] == ["x", ""]
    assert requests[1].reference_audio is None


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from([1, 2, 3, 10, 12, 13]), st.sampled_from(["a", "b", None])), min_size=1))
def test_a_cut_has_a_prompt_whenever_its_speaker_has_another_short_cut(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "property.jsonl"
    path.write_text(jsonl(*(cut(str(index), *row) for index, row in enumerate(rows))))
    for index, request in enumerate(read_requests(path)):
        others = {i: s for i, (s, speaker) in enumerate(rows) if i != index and speaker == rows[index][1] and s <= 12}
        preferred = {i for i, s in others.items() if 3 <= s <= 10}
        allowed = preferred or {i for i, s in others.items() if s == min(others.values())} or {None}
        assert (request.prompt_audio and int(request.prompt_audio.id)) in allowed


def test_prompts_are_spread_evenly(read):
    requests = read("c.jsonl", jsonl(*(cut(str(index), 5 if index < 3 else 15) for index in range(30))))
    assert Counter(prompts(requests).values()) == {"0": 10, "1": 10, "2": 10}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", " \n\n", "is empty"),
        ("a.jsonl", "", "is empty"),
        ("a.lst", "|||\n", "is empty"),
        ("a.jsonl.gz", gzip.compress(b"", mtime=0), "is empty"),
        ("a.jsonl.gz", b"not gzip", "Not a gzipped"),
        ("a.jsonl.gz", gzip.compress(b"x" * 99, mtime=0)[:-9], "ended before"),
        ("a.jsonl.gz", gzip.compress(b'{"id": "recording"}', mtime=0), "line 1: not a Lhotse cutset"),
        ("a.jsonl", jsonl(cut("a", 4)).replace('"duration": 4', '"duration": "4"', 1), "not a number"),
        ("a.jsonl", jsonl(cut("a", 4)).replace('"duration": 4', '"duration": NaN', 1), "not a number"),
        ("a.txt", "Hello".encode("utf-16"), "--encoding utf-16"),
        ("a.csv", "id,text\n1,Hello\n", "tables are not read"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_an_unusable_file_is_refused_by_name(read, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(name, content)


def test_limits(read, tmp_path, monkeypatch):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(request_files.MAX_BYTES + 1)
    with pytest.raises(UserError, match="over 1024 MiB"):
        read_requests(tmp_path / "huge.txt")
    monkeypatch.setattr(request_files, "MAX_REQUESTS", 2)
    assert len(read("a.txt", "a\n\n\nb\n")) == 2
    for name, content in (("a.txt", "a\nb\nc"), ("a.jsonl.gz", gzip.compress(jsonl(*[cut("a", 1)] * 3).encode()))):
        with pytest.raises(UserError, match="over 2 requests"):
            read(name, content)
    monkeypatch.setattr(request_files, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="MiB"):
        read("a.jsonl.gz", gzip.compress(b" " * 1001))


@settings(derandomize=True, deadline=None)
@given(
    st.sampled_from([".txt", ".jsonl", ".lst"]),
    st.lists(st.sampled_from([*'|\t\n"{}[]:, a1', '"id"', '"text"', '"type"', '"MonoCut"', "a.wav", "1-2-3"])),
)
def test_any_file_gives_requests_or_a_short_error(tmp_path_factory, suffix, pieces):
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    path.write_text("".join(pieces))
    with suppress(UserError):
        assert 0 < len(read_requests(path)) <= pieces.count("\n") + 1


def test_an_id_that_is_a_number_stays_as_typed(read):
    ids = ["1.10", "1.1", "1e3", "7", "12345678901234567890.0"]
    requests = read("a.jsonl", "".join(f'{{"ID": {name}, "text": "a", "duration": 1.50}}\n' for name in ids))
    assert [(request.id, request.duration_s) for request in requests] == [(name, 1.5) for name in ids]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_request_file_takes_an_encoding(read, encoding):
    for name, text in [("a.txt", "Héllo"), ("a.lst", "u|One.|a.wav|Héllo"), ("a.jsonl", '{"id": 1, "text": "Héllo"}')]:
        with pytest.raises(UserError, match="--encoding"):
            read(name, text.encode(encoding))
        assert [request.text for request in read(name, text.encode(encoding), encoding=encoding)] == ["Héllo"]
