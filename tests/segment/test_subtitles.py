import random
from pathlib import Path

import pytest

from tts_core.base.errors import UserError
from tts_core.data.corpus.rows import Row
from tts_core.segment.cue_times import MistimedSubtitles, move_to_pauses
from tts_core.segment.recording import MISTIMED, Segmenter
from tts_core.segment.sources import Source
from tts_core.segment.speech import Span, Speech
from tts_core.segment.subtitles import read_subtitles
from tts_core.segment.transcript import Transcript

SRT = "1\n00:00:01,000 --> 00:00:03,500\nTom & Ann came\nhome.\n\n2\n00:01:04,000 --> 00:01:06,000\n42\n"
VARIANTS = {
    "plain.srt": SRT,
    "windows.srt": "\ufeff" + SRT.replace("\n", "\r\n"),
    "spaced.vtt": "WEBVTT\n\n00:01.000 --> 00:03.500\nTom & Ann came home.\n \nid\n01:04.000 --> 01:06.000\n42",
    "doubled.vtt": ("WEBVTT\n\n" + SRT.replace(",", ".")).replace("\n", "\r\r\n"),
    "arrow.srt": SRT.replace("-->", "->", 1),
    "packed.srt": SRT.replace("\n\n", "\n"),
    "dots.srt": SRT.replace(",", "."),
    "marked.srt": SRT.replace("Tom", '{\\an8}<font color="red"><i>Tom</i></font>').replace("home.", "home. [bell]")
    + "\n3\n00:01:07,000 --> 00:01:09,000\n♪ ♪\n(music)\n",
    "named.vtt": "WEBVTT\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:01.000 --> 00:03.500 align:start\n"
    "<v Bob>Tom &amp; Ann<00:00:02.000><c> came</c>\nhome.\n\nNOTE check this\n\nsecond\n01:04.000 --> 01:06.000\n42\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_subtitles_give_only_what_is_spoken(tmp_path, name):
    (tmp_path / name).write_bytes(VARIANTS[name].encode())
    cues = read_subtitles(tmp_path / name, "utf-8-sig")
    assert [(cue.span, cue.text) for cue in cues] == [((1, 3.5), "Tom & Ann came home."), ((64, 66), "42")]
    assert all("->" in VARIANTS[name].split("\n")[cue.line - 1] for cue in cues)


@pytest.mark.parametrize(
    "cues",
    [
        {"Anna Smith: Hello.": "Hello.", "bob's iPad (he/him): I said: no.": "I said: no."},
        {"JOHN: Hello.\n- MAN 2 (on phone): Hi.": "Hello. Hi.", "He said: no.": "He said: no.", "At 9:30.": "At 9:30."},
        {"Ann: A.": "A.", "Ann: B.": "B.", "Ann: C.": "C.", "Look: D.": "Look: D.", "E.": "E.", "F.": "F."},
        {"(laughs) Well": "Well", "[a door\nslams] Go.": "Go.", "(both\nlaugh)\nSo (sighs), yes.": "So, yes."},
        {"The mill (an old one) stood.": "The mill (an old one) stood.", "No. (clears throat) Yes.": "No. Yes."},
        {"[SPEAKER_00]: Tea.": "Tea.", "(speaker 1): Yes.": "Yes.", "All. &gt;&gt; BOB: Thanks": "All. Thanks"},
        {"NASA: the early years.": "NASA: the early years.", "A 401(k)": "A 401(k)", "Dial\n911": "Dial 911"},
        {r"In C:\new\home": r"In C:\new\home", r"One\Ntwo\hsix": "One two six", "<ruby>日<rt>ひ</rt></ruby>": "日"},
    ],
)
def test_speakers_and_notes_are_dropped(tmp_path, cues):
    (tmp_path / "a.srt").write_text(
        "".join(f"{n + 1}\n00:00:0{n},000 --> 00:00:0{n},900\n{text}\n\n" for n, text in enumerate(cues))
    )
    assert [cue.text for cue in read_subtitles(tmp_path / "a.srt", "utf-8")] == list(cues.values())


def test_a_spoken_word_before_a_colon_stays_though_it_recurs_in_a_long_talk(tmp_path):
    texts = ["Look: it works.", *["It does."] * 29] * 3
    times = (f"00:{n // 60:02}:{n % 60:02}" for n in range(len(texts)))
    (tmp_path / "a.srt").write_text("".join(map("1\n{0},000 --> {0},900\n{1}\n\n".format, times, texts)))
    assert [cue.text for cue in read_subtitles(tmp_path / "a.srt", "utf-8")] == texts


def test_webvtt_is_utf8_whatever_the_encoding_of_other_files(tmp_path):
    (tmp_path / "a.vtt").write_bytes("WEBVTT\n\n00:01.000 --> 00:03.000\nGrüße\n".encode())
    assert read_subtitles(tmp_path / "a.vtt", "cp1252")[0].text == "Grüße"


def test_rolling_captions_give_each_line_once(tmp_path):
    cues = [
        ("01.000", "03.000", " \none two"),
        ("03.000", "03.010", "one two\n "),
        ("03.010", "05.000", "one two\nsix"),
    ]
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n" + "".join(f"00:{a} --> 00:{b}\n{text}\n\n" for a, b, text in cues))
    assert [cue.text for cue in read_subtitles(tmp_path / "a.vtt", "utf-8")] == ["one two", "six"]


def read(folder, cues):
    def clock(time_s):
        return f"00:{int(time_s // 60):02}:{time_s % 60:06.3f}"

    blocks = (
        f"{clock(a)} --> {clock(b)} align:start\n{text.format(*map(clock, times))}" for a, b, text, *times in cues
    )
    (folder / "a.vtt").write_text("WEBVTT\nKind: captions\n\n" + "\n\n".join(blocks))
    return read_subtitles(folder / "a.vtt", "utf-8")


def test_words_keep_their_times_when_what_is_around_them_goes(tmp_path):
    [cue] = read(tmp_path, [(1, 3, " \n&gt;&gt; the<{}><c> [Music]</c><{}><c> kettle</c>", 1.4, 1.9)])
    assert (cue.text, cue.onsets) == ("the kettle", ((4, 1.9),))


def test_a_cue_for_each_highlighted_word_gives_the_sentence_once(tmp_path):
    shown = [(0, 0.4, "<u>Tea</u> is ready."), (0.4, 0.5, "Tea is ready."), (0.5, 0.52, "Tea <u>is</u> ready.")]
    shown.append((0.52, 1, "Tea is <u>ready.</u>"))
    cues = read(tmp_path, [(at + a, at + b, f"[SPEAKER_00]: {text}") for at in (1, 2) for a, b, text in shown])
    assert [cue[:2] for cue in cues] == [((1, 2), "Tea is ready."), ((2, 3), "Tea is ready.")]
    assert cues[0].onsets == ((0, 1), (4, 1.5), (7, 1.52))


def rolled(folder, marked, late_s=0.0, timed=True, count=12):
    """Returns the rows for captions with seven words a line, and each sentence with its times."""
    rng, phrases, words, sentences, now_s = random.Random(1), [], [], [], 5.0
    for _ in range(count):
        own, start_s = rng.choices(["the", "kettle", "is", "on", "water", "boiled"], k=rng.randint(9, 14)), now_s
        own = f"{' '.join(own).capitalize()}.".split() if marked else own
        for part, pause_s in ((own[:5], 0.25), (own[5:], 0.8)):
            first_s = now_s
            for word in part:
                words.append((word, now_s + late_s + rng.uniform(-0.08, 0.08)))
                now_s += 0.1 + 0.05 * len(word)
            phrases.append(Span(first_s, now_s))
            now_s += pause_s
        sentences.append((" ".join(own), round(start_s - 0.25, 3), round(phrases[-1].end_s + 0.25, 3)))
    cues, above = [], " "
    for first in range(0, len(words), 7):
        texts, times = zip(*words[first : first + 7], strict=True)
        end_s = words[first + 7][1] if words[first + 7 :] else now_s + late_s
        line = texts[0] + "".join(f"<{{}}><c> {text}</c>" if timed else f" {text}" for text in texts[1:])
        cues.append((times[0], end_s - 0.01, f"{above}\n{line}", *times[1:]))
        above = " ".join(texts)
        cues.append((end_s - 0.01, end_s, f"{above}\n "))
    source = Source(Row(Path("a.wav"), 1, "a.wav"), Path("a.wav"), 999, Path("a.vtt"))
    return Segmenter(source, Speech(Span(0, 999), phrases), "en").by_subtitles(read(folder, cues)), sentences


@pytest.mark.parametrize("late_s", [0, 1.5])
@pytest.mark.parametrize("marked", [False, True])
def test_the_word_times_of_rolling_captions_give_a_cut_for_each_sentence(tmp_path, marked, late_s):
    rows, sentences = rolled(tmp_path, marked, late_s)
    assert [(row.text, row.start_s, row.end_s) for row in rows] == sentences and not any(row.fault for row in rows)


def test_word_times_that_are_far_off_are_refused(tmp_path):
    assert [row.fault.cause for row in rolled(tmp_path, False, late_s=10)[0]] == [MISTIMED]


def test_lines_that_ignore_the_pauses_suggest_no_offset(tmp_path):
    rows, sentences = rolled(tmp_path, False, timed=False)
    assert rows[0].start_s == sentences[0][1] and sentences[0][0].startswith(rows[0].text[:20])


def test_speech_that_timed_captions_lack_or_hide_is_left_out(tmp_path):
    line = "water<{}> in<{}> the<{}> %s<{}> kettle"
    cues = [(at, at + 5, line % word, *(at + n / 2 for n in range(1, 5))) for at, word in ((1, "old"), (11, "[ __ ]"))]
    cues.append((21, 24, line % "new", 21.5, 22, 22.5, 23))
    speech = Speech(Span(0, 40), [Span(1, 3.5), Span(5, 8), Span(11, 13.5), Span(21, 27)])
    source = Source(Row(Path("a.wav"), 1, "a.wav"), Path("a.wav"), 40, Path("a.vtt"))
    rows = Segmenter(source, speech, "en").by_subtitles(read(tmp_path, cues))
    assert [(row.text, row.end_s) for row in rows if not row.fault] == [("water in the old kettle", 3.75)]


@pytest.mark.parametrize("text", ["", "Just words.", SRT.replace("00:01:04,000 --> 00:01:06,000", "1:04 --> 1:06")])
def test_times_that_cannot_be_read_are_refused(tmp_path, text):
    (tmp_path / "a.srt").write_text(text)
    with pytest.raises(UserError, match=r"a\.srt.*00:01:02,500 -->"):
        read_subtitles(tmp_path / "a.srt", "utf-8")


def moved(phrases, cues):
    transcript, words = Transcript.joined([text for _, _, text in cues])
    speech = Speech(Span(0, 1000), [Span(*each) for each in phrases])
    passages = move_to_pauses([Span(start, end) for start, end, _ in cues], words, speech, transcript)
    return [(list(each.phrases), transcript.text(each.words)) for each in passages]


def talk(count, shown_at):
    """Each sentence has two phrases, and every fifth has no cue."""
    rng, phrases, cues, now_s = random.Random(0), [], [], 5.0
    for number in range(count):
        middle_s, end_s = now_s + rng.uniform(0.8, 2), now_s + rng.uniform(3, 6)
        phrases += [(now_s, middle_s), (middle_s + 0.15, end_s)]
        if number % 5:
            cues.append((*(shown_at(each) + rng.uniform(-0.4, 0.4) for each in (now_s, end_s)), f"Cue {number} ends."))
        now_s = end_s + 0.5
    return phrases, cues


def rightly(count):
    return [([2 * n, 2 * n + 1], f"Cue {n} ends.") for n in range(count) if n % 5]


@pytest.mark.parametrize("late_s", [0, 1.5, -2])
def test_rough_times_move_to_the_pauses(late_s):
    assert moved(*talk(30, lambda time_s: time_s + late_s)) == rightly(30)


@pytest.mark.parametrize(("late_s", "speed"), [(5, 1), (-4, 1), (100, 1), (0, 25 / 23.976), (0, 1.005)])
def test_an_offset_or_a_drift_beyond_repair_is_refused(late_s, speed):
    with pytest.raises(MistimedSubtitles, match="save their words as a"):
        moved(*talk(150, lambda time_s: speed * time_s + late_s))


def test_a_short_stretch_of_mistimed_cues_is_left_out():
    phrases, cues = talk(150, lambda time_s: time_s)
    cues[100:] = [(start + 7, end + 7, text) for start, end, text in cues[100:]]
    assert moved(phrases, cues) == rightly(125)


def test_cues_without_a_pause_between_them_stay_together():
    cues = [(1, 3, "The old mill stood"), (3, 6, "by the river."), (7, 9, "It was cold.")]
    assert moved([(1, 3.5), (3.7, 6), (7, 9)], cues) == [
        ([0, 1], "The old mill stood by the river."),
        ([2], cues[2][2]),
    ]
