import av
import pytest
import torch

from tests import vowels
from tts_core.audio.loudness import PEAK_CEILING, SPEECH_RMS, at_loudness, levelled

RATE = vowels.RATE
SPEECH = torch.from_numpy(vowels.speak("oia soa aio isa oas.", 120, True))
PEAKY = SPEECH * (1 + 3 * (torch.arange(len(SPEECH)) % 8000 < 200))


def lufs_by_ffmpeg(audio, rate=RATE):
    graph = av.filter.Graph()
    source = graph.add_abuffer(sample_rate=rate, format="flt", layout="mono", time_base=f"1/{rate}")
    graph.link_nodes(source, graph.add("ebur128", "metadata=1"), graph.add("abuffersink")).configure()
    frame = av.AudioFrame.from_ndarray(audio.numpy()[None], "flt", "mono")
    frame.sample_rate = rate
    graph.push(frame)
    return float([graph.pull() for _ in range(len(audio) * 10 // rate)][-1].metadata["lavfi.r128.I"])


@pytest.mark.parametrize(("gain", "target"), [(1e-3, -23), (30, -30), (1, -16), (1, -13)])
def test_the_loudness_is_reached_even_where_peaks_must_be_limited(gain, target):
    audio = at_loudness(gain * PEAKY, RATE, target)
    assert lufs_by_ffmpeg(audio) == pytest.approx(target, abs=0.4)
    assert len(audio) == len(PEAKY) and audio.abs().max() <= PEAK_CEILING + 1e-6


def test_a_short_word_is_measured_and_silence_stays():
    word = SPEECH[1000:4000]
    assert lufs_by_ffmpeg(at_loudness(word, RATE, -20).repeat(8)) == pytest.approx(-20, abs=0.4)
    for silence in (torch.zeros(1), torch.zeros(RATE)):
        assert not at_loudness(silence, RATE, -20).any() and not levelled(silence).any()


def test_speakers_still_match_once_piper_has_scaled_each_by_its_peak():
    plain, peaky = (SPEECH * (1 + size * (torch.arange(len(SPEECH)) % 16000 // 200 == 10)) for size in (1.5, 4))

    def gap(change):
        first, second = (lufs_by_ffmpeg(each / each.abs().max()) for each in map(change, (plain, peaky)))
        return abs(first - second)

    assert gap(levelled) < 0.5 and gap(torch.clone) > 3


def test_the_common_level_depends_on_neither_the_gain_nor_the_pauses():
    tone = torch.arange(2 * RATE).sin()
    for audio in (0.05 * tone, torch.cat([5 * tone, torch.zeros(3 * RATE)])):
        assert float(levelled(audio)[: len(tone)].std()) == pytest.approx(SPEECH_RMS, rel=0.02)
