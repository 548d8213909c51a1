import av
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.infer.request import Piece, Word
from tts_core.speaking.subtitles import LINE_COLUMNS, Cue, cues_of, write_subtitles


def piece(text, spoken="", start_s=0.0):
    """Word n is spoken from second n for half a second."""
    words = [Word(word, number, number + 0.5) for number, word in enumerate(spoken.split())]
    return Piece(torch.ones(100 * max(1, len(words))), 100, words=words, text=text, start_s=start_s)


def test_cues_have_the_users_spelling_and_the_times_of_the_spoken_words():
    first, second = "Dr. Müller paid $1,250 for the BIG red barn in 1999,", "and 42 hens came to live in it by May."
    said = "doctor muller paid one thousand two hundred fifty dollars for the big red barn in nineteen ninety nine,"
    cues = list(cues_of(piece(f"{first}\n {second}", f"{said} and forty two hens came to live in it by may.", 10)))
    assert [" ".join(cue.lines) for cue in cues] == [first, second]
    assert [time for cue in cues for time in cue[1:3]] == pytest.approx([10, 27.5, 28, 38.5], abs=1e-3)


def test_without_words_a_cue_lasts_as_long_as_the_sound():
    audio = torch.cat([torch.zeros(50), torch.ones(101), torch.zeros(300)])
    [cue] = cues_of(Piece(audio, 100, text="Hello.", start_s=2))
    assert cue.lines == ["Hello."] and cue[1:3] == pytest.approx((2.5, 3.5), abs=1e-3)


def test_speech_with_nothing_written_gets_no_cue():
    assert list(cues_of(piece("", "hello"))) == []


def test_wide_characters_take_two_columns():
    cues = list(cues_of(piece("今天天气很好我们一起去公园散步，" * 5)))
    assert max(len(line) for cue in cues for line in cue.lines) <= LINE_COLUMNS / 2


WORDS = st.lists(
    st.sampled_from(["a", "Bee,", "12", "$5.", "—", "жук", "天气", "extraordinarily", "(so)"]), max_size=60
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(WORDS, WORDS)
def test_cues_hold_all_the_text_in_order_whatever_was_spoken(written, spoken):
    text = " ".join(["Go", *written])
    cues = list(cues_of(piece(text, " ".join(spoken))))
    assert "".join(line for cue in cues for line in cue.lines).replace(" ", "") == text.replace(" ", "")
    times = [time for cue in cues for time in cue[1:3]]
    assert times == sorted(times) and all(cue.start_s < cue.end_s and len(cue.lines) <= 2 for cue in cues)


@pytest.mark.parametrize(("name", "format"), [("a.srt", "srt"), ("a.VTT", "webvtt")])
def test_ffmpeg_reads_the_file(tmp_path, name, format):
    write_subtitles(tmp_path / name, [Cue(["R&D < 5 €", "жук"], 0.25, 59.9996), Cue(["Bye."], 3661.5, 3662)])
    with av.open(tmp_path / name) as container:
        assert container.format.name == format
        packets = [packet for packet in container.demux() if packet.size]
        assert [(packet.pts, packet.duration) for packet in packets] == [(250, 59750), (3661500, 500)]
        assert [each.dialogue.decode() for packet in packets for each in packet.decode()] == ["R&D < 5 €\nжук", "Bye."]


def test_a_speakers_name_fits_in_the_line_and_stays_text(tmp_path):
    spoken = Piece(torch.ones(100), 100, text="a few words " * 9, start_s=0, speaker="Tom <&>\n\nJerry")
    for name in ("a.srt", "a.vtt"):
        write_subtitles(tmp_path / name, cues := list(cues_of(spoken, names_speaker=True)))
    srt, vtt = ((tmp_path / name).read_text() for name in ("a.srt", "a.vtt"))
    assert srt.count("\nTom <&> Jerry: ") == vtt.count("\n<v Tom &lt;&amp;&gt; Jerry>") == len(cues) > 1
    assert max(map(len, srt.splitlines())) <= LINE_COLUMNS
