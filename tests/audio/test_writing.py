from types import SimpleNamespace

import av
import numpy as np
import pytest
import soundfile
import torch

from tests import tones
from tts_core.audio import writing
from tts_core.audio.io import wav_bytes
from tts_core.audio.writing import AudioFile
from tts_core.base.errors import UserError
from tts_core.infer.request import Result

SPEECH = torch.from_numpy(tones.speak("bad cafe"))


def sine(pitch_hz):
    return torch.sin(2 * torch.pi * pitch_hz * torch.arange(12000) / 24000)


@pytest.mark.parametrize(
    ("name", "options", "codec", "rate"),
    [
        ("a.wav", {}, "pcm_s16le", 24000),
        ("a.WAV", {"sample_rate": 44100}, "pcm_s16le", 44100),
        ("a.wav", {"mu_law": True}, "pcm_mulaw", 8000),
        ("a.wav", {"mu_law": True, "sample_rate": 16000}, "pcm_mulaw", 16000),
        ("a.Flac", {}, "flac", 24000),
        ("a.mp3", {"sample_rate": 22050}, "mp3", 22050),
        ("a.opus", {}, "opus", 24000),
        ("a.ogg", {"sample_rate": 22050}, "vorbis", 22050),
        ("a.tmp", {}, "pcm_s16le", 24000),
    ],
)
def test_the_suffix_chooses_the_format_and_a_loud_result_does_not_clip(tmp_path, name, options, codec, rate):
    Result(30 * SPEECH, 24000).save(tmp_path / name, **options)
    with av.open(tmp_path / name) as container:
        assert container.streams.audio[0].codec.canonical_name == codec
    audio, found_rate = soundfile.read(tmp_path / name)
    assert found_rate == rate and len(audio) / rate == pytest.approx(len(SPEECH) / 24000, abs=0.001)
    assert tones.transcribe(audio, rate) == "badcafe"
    assert 0.7 < abs(audio).max() <= 1 and (abs(audio) > 0.9999).sum() <= 1


def test_pieces_are_joined_exactly(tmp_path):
    with AudioFile(tmp_path / "a.wav").writing(24000) as append:
        for piece in SPEECH.split(5000):
            append(piece)
    assert (tmp_path / "a.wav").read_bytes() == wav_bytes(SPEECH, 24000)


@pytest.mark.parametrize("name", writing.FORMATS)
def test_a_player_that_has_quit_gives_its_own_error(name):
    def write(data):
        if has_quit:
            raise BrokenPipeError

    has_quit = False
    with pytest.raises(BrokenPipeError), writing.FORMATS[name].encoding(SimpleNamespace(write=write), 24000) as append:
        has_quit = True
        append(SPEECH, 24000)


def test_a_ulaw_file_has_no_header_and_no_aliases(tmp_path):
    Result(0.4 * sine(1000) + 0.4 * sine(4500), 24000).save(tmp_path / "a.ulaw")
    assert (tmp_path / "a.ulaw").stat().st_size == 4000
    with av.open(tmp_path / "a.ulaw", format="mulaw", options={"sample_rate": "8000"}) as container:
        audio = np.concatenate([frame.to_ndarray()[0] for frame in container.decode()]) / 32768
    levels = abs(np.fft.rfft(audio)) / 2000  # a bin is 2 Hz
    assert levels[500] == pytest.approx(0.4, abs=0.01) and levels[1750] < 0.004


def test_a_peak_between_the_samples_does_not_clip_after_resampling(tmp_path):
    Result(torch.tensor([1.0, 1, -1, -1]).repeat(3000), 24000).save(tmp_path / "a.wav", sample_rate=48000)
    middle = soundfile.read(tmp_path / "a.wav")[0][1000:-1000]
    assert abs(middle).max() / middle.std() == pytest.approx(2**0.5, abs=0.01)  # still a sine


def test_opus_takes_the_next_rate_that_it_has(tmp_path):
    Result(SPEECH, 22050).save(tmp_path / "a.opus")
    assert soundfile.info(tmp_path / "a.opus").samplerate == 24000


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.opus", {"sample_rate": 44100}, "Opus must be one of 8000, 12000, 16000, 24000, 48000, not 44100"),
        ("a.wav", {"sample_rate": 16}, "must be one of 8000"),
        ("a.wav", {"sample_rate": 0}, "must be one of 8000"),
        ("a.flac", {"mu_law": True}, "cannot hold µ-law"),
        ("a.wav", {}, "write .flac instead"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_overwrites_nothing(tmp_path, monkeypatch, name, options, message):
    monkeypatch.setattr(writing, "_MAX_WAV_BYTES", 1000)
    (tmp_path / name).write_text("precious")
    with pytest.raises(UserError, match=message):
        Result(SPEECH, 24000).save(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]
