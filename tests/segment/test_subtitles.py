import random

import pytest

from tts_core.base.errors import UserError
from tts_core.segment.speech import Span, Speech
from tts_core.segment.subtitles import MistimedSubtitles, move_to_pauses, read_subtitles
from tts_core.segment.transcript import Transcript

SRT = "1\n00:00:01,000 --> 00:00:03,500\nTom & Ann came\nhome.\n\n2\n00:01:04,000 --> 00:01:06,000\n42\n"
VARIANTS = {
    "plain.srt": SRT,
    "windows.srt": "\ufeff" + SRT.replace("\n", "\r\n"),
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
    assert all("-->" in VARIANTS[name].split("\n")[cue.line - 1] for cue in cues)


@pytest.mark.parametrize(
    "cues",
    [
        {"Anna Smith: Hello.": "Hello.", "bob's iPad (he/him): I said: no.": "I said: no."},
        {"JOHN: Hello.\n- MAN 2 (on phone): Hi.": "Hello. Hi.", "He said: no.": "He said: no.", "At 9:30.": "At 9:30."},
        {"Ann: A.": "A.", "Ann: B.": "B.", "Ann: C.": "C.", "Look: D.": "Look: D.", "E.": "E.", "F.": "F."},
        {"(laughs) Well": "Well", "[a door\nslams] Go.": "Go.", "(both\nlaugh)\nSo (sighs), yes.": "So, yes."},
        {"The mill (an old one) stood.": "The mill (an old one) stood.", "No. (clears throat) Yes.": "No. Yes."},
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
