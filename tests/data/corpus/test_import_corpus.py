import csv
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torchaudio.functional import resample

from tests.media import write_media
from tts_core.base.files import is_safe_name
from tts_core.base.tsv import read_tsv
from tts_core.cli.main import main
from tts_core.data.corpus.ids import cut_ids
from tts_core.data.corpus.locate import walk_files
from tts_core.data.corpus.script import parse_script
from tts_core.data.features import cut_audio
from tts_core.data.manifests import read_cuts


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tone(duration_s=0.5, rate=16000):
    return 0.3 * np.sin(2 * np.pi * 440 * np.arange(round(duration_s * rate)) / rate)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def record(name, samples=None, rate=16000, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(name, tone() if samples is None else samples, rate, **options)


def run(metadata="m.csv", *flags):
    """The cuts by id, and the line and cause of each rejection."""
    main(["import-corpus", metadata, "--output-dir", "out", *flags])
    cuts = {cut.id: cut for cut in read_cuts(Path("out/cuts.jsonl.gz"))}
    for cut in cuts.values():
        assert len(cut_audio(cut, cut.sampling_rate)) == cut.num_samples
        if not cut.recording.sources[0].source.endswith((".m4a", ".mp4", "GSM610.wav")):  # these need PyAV
            assert cut.load_audio().shape == (cut.num_channels, cut.num_samples)
        assert [(each.start, each.duration) for each in cut.supervisions] == [(0, cut.duration)]
        assert Path(cut.recording.sources[0].source).is_absolute()
    return cuts, rejections()


def rejections():
    with Path("out/rejected.tsv").open(encoding="utf-8") as file:
        return [(int(row["line"]), row["cause"]) for row in csv.DictReader(file, delimiter="\t")]


def sources(cuts):
    return {name: os.path.relpath(cut.recording.sources[0].source) for name, cut in cuts.items()}


def refusal(capsys, *args):
    with pytest.raises(SystemExit, match="1"):
        run(*args)
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffid|text\r\n\r\na|Café, please.\r\nb.1|Two\r\n\r\n",
        "\ufeffid|text\na|Café, please.\n\ufeffid|text\nb.1|Two\n",  # two files joined
        "a.wav\tCafé, please.\rb.1.wav\tTwo",
        'wavs/a.wav,"Café, please."\n./wavs/b.1,Two',
        "Path;Sentence\n{here}/wavs/a.wav;Café, please.\nwavs\\b.1.wav;Two",
        "C:\\Users\\me\\wavs\\a.wav|Café, please.|Café, please.\n/old/wavs/B.1.WAV|Two|Two",
        '{"audio": "a", "text": "Café, please."}\n{"audio": "b.1", "text": "Two"}',
    ],
)
def test_every_spelling_gives_the_bytes_of_the_clean_file(text):
    record("wavs/a.wav")
    record("wavs/b.1.wav")
    write("m.csv", "id|text\na|Café, please.\nb.1|Two\n")
    cuts, rejected = run()
    assert [(name, cut.supervisions[0].text) for name, cut in cuts.items()] == [("a", "Café, please."), ("b.1", "Two")]
    assert rejected == []
    clean = Path("out/cuts.jsonl.gz").read_bytes()
    write("m.csv", text.replace("{here}", str(Path.cwd())))
    assert run()[1] == []
    assert Path("out/cuts.jsonl.gz").read_bytes() == clean


def test_changed_samples_change_the_cutset():
    write("m.csv", "a|One")
    record("a.wav")
    before = run()[0]["a"].custom["audio_crc32"]
    record("a.wav", -tone())
    assert run()[0]["a"].custom["audio_crc32"] != before


def test_every_row_is_kept_or_rejected_with_its_line_and_cause(capsys):
    for name in ("a", "blank", "last", "long"):
        record(f"{name}.wav")
    write("zero.wav", b"")
    write("noise.wav", b"not audio" * 20)
    record("header.wav", np.zeros(0))
    record("silent.wav", np.zeros(8000))
    record("opposed.wav", np.stack([tone(), -tone()], axis=1))
    record("nan.wav", np.append(tone(5), np.nan), subtype="FLOAT")
    record("sphere.sph", format="NIST")
    rows = {
        'a|"Well, she said': None,
        "a.wav|Again": "duplicate",
        "gone|One": "audio not found",
        "x" * 300 + "|One": "audio not found",
        "zero|One": "empty audio file",
        "header|One": "empty audio file",
        "noise|One": "unreadable audio",
        "sphere|One": "unreadable audio",
        "blank| ": "empty transcript",
        '|"One\ttab': "no audio named",
        "silent|One": "silent audio",
        "opposed|One": "silent audio",
        "nan|One": "NaN or infinite samples",
        "long|" + "a" * 20_001: "transcript too long",
        "last|The end": None,
    }
    write("m.csv", "id|text\n\n" + "\n".join(rows))
    cuts, rejected = run()
    assert [cut.supervisions[0].text for cut in cuts.values()] == ['"Well, she said', "The end"]
    assert rejected == [(line, cause) for line, cause in enumerate(rows.values(), 3) if cause]
    assert "kept 2 of 15 rows" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "rate", "channels", "subtype", "tolerance"),
    [
        ("a.wav", 48000, 2, "PCM_24", 0.002),
        ("a.WAV", 44100, 1, "FLOAT", 0.002),
        ("a.flac", 22050, 6, "PCM_16", 0.002),
        ("a.ogg", 48000, 2, "VORBIS", 0.03),
        ("a.Mp3", 48000, 2, "MPEG_LAYER_III", 0.03),
    ],
)
def test_any_format_keeps_its_rate_and_channels_and_sounds_the_same(name, rate, channels, subtype, tolerance):
    record(name, np.tile(tone(0.5, rate)[:, None], channels), rate, subtype=subtype)
    write("m.csv", "a|One")
    cut = run()[0]["a"]
    assert (cut.sampling_rate, cut.num_channels, cut.duration) == (rate, channels, 0.5)
    mono = resample(torch.from_numpy(cut.load_audio()).mean(dim=0), rate, 16000).numpy()
    assert np.abs(mono - tone())[800:-800].max() < tolerance


def test_every_wav_codec_is_loadable():
    codecs = ["PCM_U8", "PCM_32", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM", "GSM610"]
    for codec in codecs:
        record(f"{codec}.wav", subtype=codec)
    write("m.csv", "\n".join(f"{codec}|One" for codec in codecs))
    cuts, rejected = run()
    assert (list(cuts), rejected) == (codecs, [])


def test_an_mp3_whose_header_is_a_little_off_gets_its_true_length():
    record("a.mp3", tone(10, 48000), 48000)
    whole = Path("a.mp3").read_bytes()
    write("a.mp3", whole[: len(whole) * 98 // 100])
    write("m.csv", "a|One")
    assert soundfile.info("a.mp3").duration == 10
    cut = run()[0]["a"]
    assert 9.5 < cut.duration < 9.95
    assert np.array_equal(cut.load_audio()[0], soundfile.read("a.mp3", dtype="float32")[0])


@pytest.mark.parametrize("suffix", ["wav", "mp3", "flac", "aiff", "au", "w64", "rf64", "ogg", "m4a"])
def test_a_file_cut_to_half_its_bytes_is_rejected(suffix):
    samples = np.random.default_rng(0).uniform(-0.3, 0.3, 5 * 16000)
    if suffix == "m4a":
        write_media("whole.m4a", samples, 16000, movflags="faststart")
    else:
        record(f"whole.{suffix}", samples)
    content = Path(f"whole.{suffix}").read_bytes()
    write(f"half.{suffix}", content[: len(content) // 2])
    write("m.csv", "whole|One\nhalf|Two")
    cuts, rejected = run()
    assert (list(cuts), rejected) == (["whole"], [(2, "unreadable audio" if suffix == "flac" else "truncated audio")])


def test_a_wav_from_a_pipe_and_the_segments_that_a_truncated_file_still_holds_are_kept():
    record("a.wav", tone(4))
    content = Path("a.wav").read_bytes()
    write("a.wav", content[: len(content) // 2])
    write("piped.wav", content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    write("m.csv", "audio,start,end,text\npiped,,,One\na,0,1,Two\na,1,2.2,Three")
    cuts, rejected = run()
    assert ([cut.duration for cut in cuts.values()], rejected) == ([4, 1], [(4, "truncated audio")])


@pytest.mark.parametrize("name", ["talk.wav", "talk.m4a", "talk.mp4"])
def test_rows_with_times_are_parts_of_one_recording(name):
    samples = np.concatenate([tone(2), tone(2) / 2, tone(2) / 4])
    record(name, samples) if name == "talk.wav" else write_media(name, samples, 16000, video=name == "talk.mp4")
    write("m.csv", "audio,start,end,text\ntalk,0.5,1.5,One\ntalk,4.5,5.75,Two\ntalk,0.5,1.5,Again\ntalk,5,9,Late")
    cuts, rejected = run()
    assert [(cut.start, cut.duration) for cut in cuts.values()] == [(0.5, 1), (4.5, 1.25)]
    assert np.abs(cut_audio(cuts["talk-2"], 16000).numpy() - samples[72000:92000]).max() < 0.01
    assert rejected == [(4, "duplicate"), (5, "bad segment times")]


def test_times_that_say_where_a_clip_came_from_select_nothing():
    record("a.wav", tone(2))
    record("b.wav", tone(3))
    write("m.csv", "audio,start,end,text\na,0.4,2.4,One\nb,731.2,734.21,Two")
    assert [(cut.start, cut.duration) for cut in run()[0].values()] == [(0, 2), (0, 3)]


@pytest.mark.parametrize("folder", ["D:\\old\\", "/mnt/gone/", "\\\\server\\share\\", "DUMMY1/"])
def test_files_that_have_moved_to_another_folder_are_found(folder):
    record("clips/m1.wav")
    record("clips/more/m2.wav")
    write("clips/m1.mp4", "the video that it came from")
    write("m.csv", f"{folder}m1|One\n{folder}M2.wav|Two")
    assert sources(run()[0]) == {"m1": "clips/m1.wav", "m2": "clips/more/m2.wav"}
    write("m.csv", f"{folder}anna/m1.wav|Hers\n{folder}bob/m1.wav|His\nm2|Two")
    assert run()[1] == [(1, "audio not found"), (2, "audio not found")]


def test_transcripts_are_paired_whatever_their_case_and_accents():
    for name in ("cafe\u0301", "Case", "twin", "Twin"):
        record(f"x/{name}.wav")
    write("x/Case.mp4", "the video that it came from")
    for name in ("caf\xe9", "case", "twin", "Twin"):
        write(f"x/{name}.txt", name)
    cuts, rejected = run("x")
    texts = {sources(cuts)[name][2:-4]: cut.supervisions[0].text for name, cut in cuts.items()}
    assert texts == {"cafe\u0301": "caf\xe9", "Case": "case", "twin": "twin", "Twin": "Twin"}
    assert rejected == [(1, "duplicate")]


def test_no_rejected_field_is_a_formula_to_a_spreadsheet():
    record("a.wav")
    typed = ["=1+1", "+1", "-A1", "@SUM(A1)", "'=1", "'Tis so"]
    write("m.csv", "\n".join(["id|text", "a|One", *(f"={n}|{text}" for n, text in enumerate(typed))]))
    run()
    fields = Path("out/rejected.tsv").read_text().replace("\n", "\t").split("\t")
    assert not [field for field in fields if field.startswith(tuple("=+-@"))]
    assert [row["text"] for row in read_tsv(Path("out/rejected.tsv"))] == typed


def test_namesakes_in_subfolders_are_never_confused():
    for name in ("anna/1.wav", "bob/1.wav", "bob/2.wav", "bob/deep/e\u0301 3.WAV", ".trash/4.wav"):
        record(f"audio/{name}")
    write("lists/m.csv", "anna/1|A\nbob\\1.wav|B\n1|Which\nanna/2|Not Bob's\neve/2|Nor this\né 3|C\n4|Hidden")
    cuts, rejected = run("lists/m.csv", "--audio-dir", "audio")
    assert sources(cuts) == {
        "anna_1": "audio/anna/1.wav",
        "bob_1": "audio/bob/1.wav",
        "é_3": "audio/bob/deep/e\u0301 3.WAV",
    }
    assert rejected == [(3, "several audio files match"), *[(line, "audio not found") for line in (4, 5, 7)]]


def test_folders_are_walked_once_at_most_and_never_the_output(monkeypatch):
    walks, walk = [], os.walk
    monkeypatch.setattr(os, "walk", lambda root, **options: walks.append(root) or walk(root, **options))
    for name in ("wavs/a.flac", "deep/er/b.wav", "out/b.wav", "deep/c.wav"):
        record(name)
    Path("deep/loop").symlink_to(Path.cwd())
    write("m.csv", "a|One")
    assert list(run()[0]) == ["a"] and not walks
    write("m.csv", "b|Two\nc|Three")
    assert sources(run()[0]) == {"b": "deep/er/b.wav", "c": "deep/c.wav"} and len(walks) == 1


def test_a_folder_of_audio_and_transcripts():
    for name in ("x/a.1.wav", "x/b.FLAC", "x/c.wav", "x/d.wav", "x/e.wav"):
        record(name)
    write("x/a.1.txt", '\ufeff"One,\r\ntwo."\r\n')
    write("x/b.TXT", "Three")
    write("x/d.txt", "é".encode("cp1252"))
    write("x/e.wav.txt", "Four")
    write("x/f.txt", "Five")
    cuts, rejected = run("x")
    assert {name: cut.supervisions[0].text for name, cut in cuts.items()} == {
        "a.1": '"One,\ntwo."',
        "b": "Three",
        "e": "Four",
    }
    causes = ["no .txt beside the audio", "unreadable transcript", "no audio beside the .txt"]
    assert [cause for _, cause in rejected] == causes
    record("elsewhere/f.wav")
    assert sources(run("x", "--audio-dir", "elsewhere")[0])["f"] == "elsewhere/f.wav"


def test_a_kaldi_folder_runs_no_command():
    record("audio/a b.wav")
    write("data/train/wav.scp", "u1 audio/a b.wav\nu2 touch ran |\nu3 audio/c.wav\n")
    write("data/train/text", "u1\tOne  two\nu2 Three\nu4 Four\n")
    cuts, rejected = run("data/train")
    assert [(name, cut.supervisions[0].text, cut.supervisions[0].speaker) for name, cut in cuts.items()] == [
        ("u1", "One  two", None)
    ]
    assert rejected == [(2, "wav.scp holds a command"), (3, "no entry in wav.scp"), (3, "no entry in text")]
    assert not list(Path().rglob("ran"))


def test_kaldi_segments_and_speakers():
    samples = np.concatenate([tone(1), np.zeros(16000), tone(1) / 2])
    record("k/r.wav", np.stack([samples, samples], axis=1))
    spans = ["0 1", "2.25 -1", "2.5 3.1", "1.2 1.8", "2 9", "1 0.5", "zero 1", "nan 1"]
    write("k/wav.scp", "r r.wav")
    write("k/segments", "\n".join(f"u{index} r {span}" for index, span in enumerate(spans)))
    write("k/text", "\n".join(f"u{index} Words" for index in range(len(spans))))
    write("k/utt2spk", "u0 anna\nu1 bob")
    cuts, rejected = run("k")
    found = [(cut.start, cut.duration, cut.supervisions[0].speaker) for cut in cuts.values()]
    assert found == [(0, 1, "anna"), (2.25, 0.75, "bob"), (2.5, 0.5, None)]
    assert np.allclose(cuts["u1"].load_audio()[1], samples[36000:], atol=1e-4)
    assert rejected == [(4, "silent audio"), *[(line, "bad segment times") for line in (5, 6, 7, 8)]]


def test_jsonl_ids_and_offsets():
    record("a.wav", tone(2))
    record("b.wav")
    lines = [
        '{"id": "../x", "audio": "a.wav", "text": "One", "offset": 0.5, "duration": 1}',
        '{"id": "../x", "audio": "b.wav", "text": "Two"}',
        '{"audio": "a.wav", "text": "Three", "duration": 99}',
    ]
    write("m.jsonl", "\n".join(lines))
    cuts, rejected = run("m.jsonl")
    assert {name: (cut.start, cut.duration) for name, cut in cuts.items()} == {"_._x": (0.5, 1), "a": (0, 2)}
    assert rejected == [(2, "duplicate")]


def test_with_no_row_kept_the_earlier_cutset_stays(capsys):
    write("out/cuts.jsonl.gz", "earlier")
    write("m.csv", "a|\nb|Two\nc|Three")
    assert "in 2 of 3 rows, is: audio not found (line 2" in refusal(capsys)
    assert len(rejections()) == 3
    write("m.csv", "id|text\n")
    assert "holds no rows" in refusal(capsys)
    assert Path("out/cuts.jsonl.gz").read_text() == "earlier"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_has_to_be_named(encoding, capsys):
    record("a.wav")
    write("m.csv", "a|Café".encode(encoding))
    assert "m.csv is not UTF-8 text: name its encoding, as in --encoding" in refusal(capsys)
    assert run("m.csv", "--encoding", encoding)[0]["a"].supervisions[0].text == "Café"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["gone.csv"], "cannot read gone.csv"),
        (["m.xlsx"], "save its sheet as CSV"),
        (["m.csv", "--audio-dir", "gone"], "gone is not a folder"),
        (["m.csv", "--encoding", "ansi-ish"], "ansi-ish is unknown"),
        (["out/rejected.tsv"], "would be overwritten"),
    ],
)
def test_mistakes_are_named(args, message, capsys):
    assert message in refusal(capsys, *args)


def test_the_summary(capsys):
    record("a.wav", tone(12))
    record("b.wav", tone(24))
    write("m.csv", "id|text|speaker\na|aaaaa\xa0ß|anna\nb|aaaaa|bob")
    run()
    printed = capsys.readouterr().out
    for part in ("hours: 0.01", "speakers: 2", "min 12.00 s", "median 18.00 s", "max 24.00 s", ": U+00A0 (1) ß (1)\n"):
        assert part in printed


@settings(derandomize=True, deadline=None)
@given(st.lists(st.one_of(st.text(min_size=1), st.sampled_from(["a", "A", "a-2", "a/b", "a_b", "..", "é" * 300]))))
def test_ids_are_safe_and_unique(names):
    ids = cut_ids(names, [Path("/a.wav")] * len(names))
    assert all(map(is_safe_name, ids))
    assert len({name.casefold() for name in ids}) == len(names)


def test_clips_without_speech_are_listed_and_left_out_unless_asked_for():
    notes = ["[door slams]", "<cough> ...", "(two seconds of rain)", "*sighs*", "♪♪", "（笑）"]
    speech = ["Hello.", "dash [-]", "(He never came back.)", "(as she had told them all along),", "#"]
    for number in range(len(notes + speech)):
        record(f"{number}.wav")
    record("soft.wav", tone() / 20)
    record("hiss.wav", np.random.default_rng(0).normal(0.02, 0.002, 8000))
    rows = [f"{number}.wav|{text}" for number, text in enumerate(notes + speech)]
    write("m.csv", "\n".join(["audio|text", *rows, "soft.wav|Good night.", "hiss.wav|Good morning."]))
    cuts, rejected = run()
    assert [cut.supervisions[0].text for cut in cuts.values()] == [*speech, "Good night."]
    assert len(rejected) == 7 and Path("out/rejected.tsv").read_text("utf-8").count("\tnot speech\t") == 7
    cuts, rejected = run("m.csv", "--keep-non-speech", "True")
    assert len(cuts) == 13 and not rejected


def test_a_corpus_that_is_quiet_throughout_is_kept():
    record("a.wav", tone() / 200)
    write("m.csv", "audio|text\na.wav|Hello there.")
    assert list(run()[0]) == ["a"]


def syllables(gain=1.0):
    """Bursts of a voiced sound between pauses, with a peak of `gain`."""
    time = np.arange(16000) / 16000
    voiced = sum(np.sin(2 * np.pi * 123 * harmonic * time) / harmonic**2 for harmonic in (1, 2, 3))
    return gain * voiced / voiced.max() * np.sin(2 * np.pi * 2 * time).clip(0) ** 2 * time / 0.625


def test_noise_clicks_and_clipping_are_left_out_among_speech():
    rng = np.random.default_rng(0)
    click = rng.normal(0, 0.001, 16000)
    click[8000:8010] = 0.9
    good = {"soft": syllables(0.05), "full": syllables(), "noisy": syllables(0.5) + rng.normal(0, 0.02, 16000)}
    good |= {f"usual{n}": syllables(0.5) for n in range(4)}
    bad = {"hiss": rng.normal(0, 0.05, 16000), "hum": tone(1), "click": click}
    bad |= {"clipped": syllables(4).clip(-1, 1), "turned_down": syllables(4).clip(-1, 1) / 3}
    for name, samples in (good | bad).items():
        record(f"{name}.wav", samples)
    record("headroom.wav", syllables(4), subtype="FLOAT")
    record("lossy.mp3", bad["clipped"])
    write("m.csv", "\n".join(f"{name}|Hello." for name in [*good, "headroom", *bad, "lossy"]))
    cuts, rejected = run()
    assert list(cuts) == [*good, "headroom"]
    assert [cause for _, cause in rejected] == ["not speech"] * 3 + ["clipped"] * 3
    assert [cause for _, cause in run("m.csv", "--keep-clipped", "True")[1]] == ["not speech"] * 3


def test_a_corpus_that_is_clipped_throughout_is_kept_with_a_warning(capsys):
    record("a.wav", syllables(4).clip(-1, 1))
    write("m.csv", "audio|text\na.wav|Hello there.")
    assert list(run()[0]) == ["a"]
    assert "1 of 1 clips are badly clipped" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "codes"),
    [
        (["pt_br", "EN", "", "French", "xx"], ["pt-BR", "en", None]),
        (["JP", "deu"], ["ja", "de"]),
        (["English", "English"], [None, None]),
    ],
)
@pytest.mark.parametrize("row", ["{}.wav|Hello.|{}\n", '{{"audio": "{}.wav", "text": "Hello.", "lang": "{}"}}\n'])
def test_a_language_column_gives_checked_codes(written, codes, row):
    for number in range(len(written)):
        record(f"{number}.wav")
    header = "audio|text|Language\n" if "|" in row else ""
    write("m.csv", header + "".join(row.format(*each) for each in enumerate(written)))
    cuts, rejected = run()
    assert [cut.supervisions[0].language for cut in cuts.values()] == codes
    assert [cause for _, cause in rejected] == ["not a language code"] * (len(written) - len(codes))


def test_segmenting_keeps_the_language_column():
    record("a.wav")
    write("m.csv", "audio|text|language\na.wav|Bom dia.|pt_BR\n")
    main(["segment", "m.csv", "--language", "en", "--output-dir", "out", "--asr", "not/needed"])
    assert [cut.supervisions[0].language for cut in read_cuts(Path("out/cuts.jsonl.gz"))] == ["pt-BR"]


@pytest.mark.parametrize(
    "script",
    [
        "A_001:今日は晴れです。,キョーワハレデス。\nA_002:水をください。,ミズヲクダサイ。",
        "A_001:今日(きょう)は晴(は)れです。,キョーワハレデス。\nA_002:水(みず)をください。,ミズヲクダサイ。",
        "A_001:今日は晴れです。\n\nA_002.wav: 水をください。\n",
    ],
)
def test_a_script_with_a_colon_after_each_id(script):
    for name in ("A_001.wav", "A_002.wav"):
        record(name)
    write("list.txt", script)
    texts = {name: cut.supervisions[0].text for name, cut in run("list.txt")[0].items()}
    assert texts == {"A_001": "今日は晴れです。", "A_002": "水をください。"}


@pytest.mark.parametrize("row", ["s1:001,Hello.", "s1:a.wav,Hello.", "s1:a|Hello.", "D:\\1.wav,Hello.", "a1,Look: no."])
def test_a_colon_elsewhere_makes_no_script(row):
    assert not parse_script(row, Path("m.csv")) and parse_script("a1:Well, at 9:30.", Path("m.csv"))


@pytest.mark.parametrize("metadata", [".", "f5"])
def test_what_a_recipe_wrote_among_the_recordings_is_not_found(metadata):
    ours = "f5/out.wav f5/said.wav f5/said.words.json f5/exp/epoch-1.pt f5/exp/log/a.txt data/options.txt"
    ours += " b/config.json b/model.safetensors b/prompt.wav i/.journal/rank-0.jsonl i/recording/a.wav"
    ours += " data/aligned/suspects.tsv data/aligned/cuts_train.jsonl.gz"
    scripts = ["f5/prepare.sh", "f5/run.sh", "f5/train.py"]
    for name in (*ours.split(), *scripts, "data/lang/tokens.txt", "data/lang/text.json", "a.wav", "data/wavs/b.wav"):
        write(name, "")
    found = [str(path) for path in walk_files(Path(metadata), Path("data/corpus")) if path.suffix != ".gz"]
    assert found == (["a.wav", "data/wavs/b.wav"] if metadata == "." else scripts)


def test_a_folder_gives_speakers_and_spoken_words_unless_told_not_to():
    for name in ("anna/1", "anna/excited/1", "bob/day 2/1"):
        record(f"in/{name}.wav")
        write(f"in/{name}.txt", "[00:01] Speaker 1: Hello [laughs] there.")

    def labels(*flags):
        return [(cut.supervisions[0].speaker, cut.supervisions[0].text[:12]) for cut in run("in", *flags)[0].values()]

    assert labels() == [(name, "Hello there.") for name in ("anna", "anna/excited", "bob")]
    assert labels("--folder-speakers", "False", "--keep-non-speech", "True") == [(None, "[00:01] Spea")] * 3
    assert labels("--folder-speakers", "True")[-1][0] == "bob/day 2"


def test_a_row_that_is_marked_to_keep_stays():
    for name in "abc":
        record(f"{name}.wav")
    write("m.csv", "audio,text,Keep\na,[beep],Yes\nb,[beep],no\nc,Hello.,")
    write("m.jsonl", '{"audio": "a", "text": "[beep]", "keep": true}\n{"audio": "b", "text": "[beep]", "keep": false}')
    marks = {name: cut.supervisions[0].custom for name, cut in run()[0].items()}
    assert marks == {"a": {"kept": True}, "c": None} and list(run("m.jsonl")[0]) == ["a"]
