"""What a folder of clips says besides its sound: who speaks, and which of its text is spoken."""

from pathlib import Path

import pytest

from tts_core.data.corpus.annotations import without_annotations
from tts_core.data.corpus.folder_speakers import with_folder_speakers
from tts_core.data.corpus.rows import Row


def speakers(folders, **options):
    rows = [Row(Path("a.txt"), 1, f"{folder}/{number}.wav") for folder in folders.split("|") for number in (1, 2)]
    return "|".join(row.speaker or "-" for row in with_folder_speakers(rows, **options)[::2])


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("anna|bob", "anna|bob"),
        ("carla", "carla"),
        ("anna/day1|anna/day2", "anna|anna"),
        ("anna|anna/excited|.", "anna|anna/excited|-"),
        ("May|Jan|Ed Li|Devon|Chad|Анна", "May|Jan|Ed Li|Devon|Chad|Анна"),
        ("train/anna/wavs|test/anna/wavs|train/bob/wavs", "anna|anna|bob"),
        ("anna/Session 1|anna/session_2/whisper|bob/2024-03-01", "anna|anna/whisper|bob"),
        ("anna_day1|anna_day2|2024-03-01 bob", "anna|anna|bob"),
        ("speaker1|speaker2", "speaker1|speaker2"),
        ("wav48/p225|wav48/p226", "p225|p226"),
        ("train-clean-100/19/198|train-clean-100/19/227|train-clean-100/103/1240", "19|19|103"),
        ("Zoe\u0308|Zoë|bob", "Zoë|Zoë|bob"),
    ],
)
def test_subfolders_name_speakers(folders, expected):
    assert speakers(folders) == expected


@pytest.mark.parametrize(
    "folders",
    [
        *["wavs", "session1|Session 2|retakes", "01|02|04", "train|dev|test", ".|more"],
        *["Chapter 1 - The Storm|Chapter II|Prologue", "01 Loomings|02 The Carpet-Bag", "mobydick_01|mobydick_02"],
        *["2024-03-01|1.3.2024|20240302_1015|3 March|Mar 4, 2024", "2023|2024", "Monday|Tuesday evening", "a1|a2"],
        *["Kapitel 1|Глава 2|第三章", "part one|part two", "New folder|New folder (2)", "CD1|CD2", "wav_16k|raw"],
    ],
)
def test_sessions_and_chapters_name_nobody(folders):
    assert set(speakers(folders)) <= set("-|")


def test_every_folder_counts_on_request():
    assert speakers("/home/me/1|/home/me/2/sad", every_folder=True) == "1|2/sad"


def spoken(*texts):
    return [row.text for row in without_annotations([Row(Path("a.txt"), 1, text=text) for text in texts])]


@pytest.mark.parametrize(
    "text",
    [
        *["ANNA: Hello there.", "Speaker 2: Hello there.", "SPEAKER_00: Hello there.", "Anna  0:03\nHello there."],
        *["[00:01.5] Hello there.", "00:00:01,000 --> 00:00:02,000\nHello there.", "0:01:02 Hello there."],
        *["7\n00:00:01,000 --> 00:00:02,000\nHello\nthere.", "Hello there. #00:01:02-3#", ">> Hello there. ♪"],
        *["Hello [door slams] there.", "(softly) Hello there (laughs).", "Hello *sighs* there. <noise>"],
        *["[00:01] **ANNA** (smiling): Hello there.", "[Anna]: Hello there.", "Anna (00:03):\nHello there."],
    ],
)
def test_labels_notes_and_time_stamps_are_not_speech(text):
    assert spoken(text, "Another clip.", "A third.")[0] == "Hello there."


def test_what_may_be_spoken_stays_as_typed():
    texts = [
        *["Warning: the door is open.", "He said: Go.", "10:30 is when we meet.", "NASA: the early years."],
        *["He left (reluctantly) at  noon.", "It is *very* good.", "A 401(k) plan.", "If a < b and c > d.", "[music]"],
    ]
    assert spoken(*texts) == texts


def test_a_habit_of_the_corpus_is_not_speech():
    assert spoken("Anna: well.", "Bob Li: yes.", "王芳：你好") == ["well.", "yes.", "你好"]
    assert spoken("10:30 Hello.", "10:34 Goodbye.") == ["Hello.", "Goodbye."]
