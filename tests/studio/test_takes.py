import numpy as np
import pytest

from tests.studio.speech import RATE, TEXTS, spoken, wav, with_noise
from tts_core.studio.takes import ADVICE, check_microphone, save_take


def cut_in_a_vowel(samples):
    return samples[: np.abs(samples).argmax() + RATE // 100]


@pytest.mark.parametrize(
    ("fault", "spoil"),
    [
        ("silent", lambda samples: with_noise(0 * samples, 0.003)),
        ("quiet", lambda samples: samples / 40),
        ("clipped", lambda samples: samples * 10),
        ("cut off", cut_in_a_vowel),
        ("misread", lambda samples: spoken(TEXTS[1])),
    ],
)
def test_a_spoilt_take_is_saved_but_left_out(project, fault, spoil):
    assert save_take(project, TEXTS[0], sent := wav(spoil(spoken(TEXTS[0]))))[0] == ADVICE[fault]
    [clip] = project.table.read()
    assert (clip.text, clip.draft) == ("", TEXTS[0]) and ADVICE[fault] in clip.note
    assert project.table.path.with_name(clip.audio).read_bytes() == sent


def test_good_takes_pass_without_their_pauses_and_a_noisy_one_with_advice(project):
    assert [save_take(project, text, wav(spoken(text, pause_s=1))) for text in TEXTS] == [[]] * len(TEXTS)
    assert all(0.7 < clip.start_s < 1.1 for clip in project.table.read())
    assert save_take(project, TEXTS[0], wav(with_noise(spoken(TEXTS[0]), 0.005))) == [ADVICE["noisy"]]
    assert [clip.text for clip in project.table.read()] == [*TEXTS[1:], TEXTS[0]]


def test_a_spoilt_retake_does_not_replace_a_good_take(project):
    good = spoken(TEXTS[0])
    for samples, ids in ((good, [1]), (10 * good, [1, 2]), (10 * good, [1, 3]), (good, [4])):
        save_take(project, TEXTS[0], wav(samples))
        assert [clip.id for clip in project.table.read()] == [f"take-000{number}" for number in ids]


def test_a_take_does_not_get_the_name_of_a_lost_file(project):
    save_take(project, TEXTS[0], wav(spoken(TEXTS[0])))
    project.table.path.with_name("take-0001.wav").unlink()
    save_take(project, TEXTS[1], wav(spoken(TEXTS[1])))
    assert [clip.audio for clip in project.table.read()] == ["take-0001.wav", "take-0002.wav"]


def test_the_check_hears_the_room():
    dry = spoken(TEXTS[0])
    room = np.random.default_rng(0).normal(0, 0.01, RATE // 2) * 10 ** (-5 * np.arange(RATE // 2) / RATE)
    size = len(dry) + len(room)
    assert check_microphone(wav(dry)) == []
    assert ADVICE["echoing"] in check_microphone(wav(np.fft.irfft(np.fft.rfft(dry, size) * np.fft.rfft(room, size))))
