import io
import os

import numpy as np
import pytest
import soundfile
import torch
from lhotse import AudioSource, Recording

from tests.media import write_media
from tts_core.audio import reading, sndfile
from tts_core.audio.io import decode_audio, read_audio
from tts_core.audio.reading import open_sound, read_part
from tts_core.base.errors import UserError
from tts_core.data.features import cut_audio

RATE = 16000


def glide(duration_s, rate=RATE):
    """A rising tone, so that no two moments sound alike."""
    time = np.arange(round(duration_s * rate)) / rate
    return (0.3 * np.sin(2 * np.pi * (150 * time + 5 * time**2))).astype(np.float32)


def whole(path):
    with open_sound(path) as sound:
        return sound.read()[:, 0], sound.sample_rate


def error_of(found, expected):
    return np.sqrt(np.mean((np.asarray(found) - expected) ** 2))


def cut_of(path, start_s, duration_s, rate=RATE, channels=(0,)):
    recording = Recording("r", [AudioSource("file", list(channels), str(path))], rate, 100 * rate, 100.0)
    return recording.to_cut().truncate(offset=start_s, duration=duration_s)


@pytest.fixture(autouse=True)
def short_files_stay_open(monkeypatch):
    monkeypatch.setattr(reading, "_LATE_S", 3)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.m4a", "aac", {}),
        ("a.mp4", "aac", {"video": True}),
        ("a.mov", "pcm_s16le", {"video": True}),
        ("a.mkv", "flac", {"video": True}),
        ("a.webm", "libopus", {}),
        ("a.mp3", "libmp3lame", {}),
        ("a.opus", "libopus", {}),
        ("a.ogg", None, {}),
        ("a.flac", None, {}),
    ],
)
def test_parts_in_any_order_are_those_of_the_whole_file(tmp_path, capfd, name, codec, options):
    path = tmp_path / name
    write_media(path, glide(12), RATE, codec, **options) if codec else soundfile.write(path, glide(12), RATE)
    samples, rate = whole(path)
    assert 0 <= len(samples) / rate - 12 < 0.07 and error_of(samples[: 12 * rate], glide(12, rate)) < 0.02
    slack = rate // 1000 if name.endswith(("mkv", "webm")) else 0  # Matroska counts milliseconds
    for start_s in (9.25, 4.5, 0, 11.5, 0.75, 7.125):
        part, first = read_part(path, start_s, 0.5)[0][:, 0], round(start_s * rate)
        firsts = range(max(first - slack, 0), min(first + slack, len(samples) - rate // 2) + 1)
        assert min(error_of(part, samples[each : each + rate // 2]) for each in firsts) < 0.002, start_s
    assert len(read_part(path, 30, 1)[0]) == 0
    assert not capfd.readouterr().err


def test_times_are_a_players_where_the_sound_starts_late_or_drops_out(tmp_path):
    path = tmp_path / "a.mkv"
    write_media(path, glide(8), RATE, "pcm_s16le", video=True, delay_s=0.5, gap=(3, 1))
    expected = np.concatenate([np.zeros(RATE // 2), glide(8)])
    expected[round(3.5 * RATE) : round(4.5 * RATE)] = 0
    assert error_of(whole(path)[0], expected) < 1e-4
    assert error_of(read_part(path, 7, 1)[0][:, 0], expected[7 * RATE : 8 * RATE]) < 1e-4


def test_an_mp3_is_read_to_its_end_if_it_is_joined_or_has_no_header(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, RATE)
    soundfile.write(tmp_path / "a.mp3", np.concatenate([noise, glide(5) / 100]), RATE, bitrate_mode="VARIABLE")
    content = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "joined.mp3").write_bytes(2 * content)
    (tmp_path / "bare.mp3").write_bytes(content[content.index(content[:2], 100) :])
    for name, duration_s in (("joined.mp3", 12), ("bare.mp3", 6)):
        assert soundfile.info(tmp_path / name).duration < 0.7 * duration_s
        assert len(read_audio(tmp_path / name, RATE)) / RATE == pytest.approx(duration_s, abs=0.3)


def test_a_long_mp3_has_the_samples_that_libsndfile_gives_and_its_truncation_shows(tmp_path, monkeypatch):
    monkeypatch.setattr(sndfile, "_LONG_MP3_S", 5)
    soundfile.write(path := tmp_path / "a.mp3", glide(8), RATE)
    expected = soundfile.read(path)[0]
    assert error_of(whole(path)[0], expected) < 1e-5
    assert error_of(read_part(path, 6, 1)[0][:, 0], expected[6 * RATE : 7 * RATE]) < 1e-5
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match="is truncated"):
        read_audio(path, RATE)


def test_a_file_stays_open_for_late_parts_but_not_across_a_fork_or_a_change(tmp_path, monkeypatch):
    path, opened = tmp_path / "a.wav", []
    monkeypatch.setattr(reading, "open_sound", lambda path: opened.append(path) or open_sound(path))
    soundfile.write(path, glide(20), RATE)
    read_part(path, 4, 1)
    if not (child := os.fork()):
        read_part(path, 15, 1)
        os._exit(len(opened))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2
    assert error_of(read_part(path, 9, 1)[0][:, 0], glide(10)[-RATE:]) < 1e-4 and len(opened) == 1
    soundfile.write(tmp_path / "new.wav", -glide(10), RATE)
    (tmp_path / "new.wav").replace(path)
    assert error_of(read_part(path, 9, 1)[0][:, 0], -glide(10)[-RATE:]) < 1e-4


def test_a_prompt_and_a_cut_may_be_m4a(tmp_path):
    path = tmp_path / "voice memo: 1.m4a"
    write_media(path, glide(6), RATE)
    for audio in (read_audio(path, 24000), decode_audio(io.BytesIO(path.read_bytes()), "the upload", 24000)):
        assert error_of(audio[: 6 * 24000], glide(6, 24000)) < 0.01
    stored = cut_of(path, 4, 1, channels=(0, 1)).resample(24000)  # as after the features are computed
    assert error_of(cut_audio(stored, 24000), glide(5, 24000)[-24000:]) < 0.01
    with pytest.raises(UserError, match="lasts 6 s; the limit is 2 s"):
        read_audio(path, 24000, max_duration_s=2)
    with pytest.raises(UserError, match="ends before 9 s"):
        cut_audio(cut_of(path, 5, 4, channels=(0, 1)), 24000)


def test_a_cut_gives_what_lhotse_gives(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([glide(2, 22050), glide(2, 22050)[::-1]], axis=1), 22050)
    both = Recording.from_file(tmp_path / "a.wav").to_cut().truncate(offset=0.3, duration=1.234)
    for cut in (both, both.to_mono()[1], both.to_mono()[0].perturb_volume(0.5)):
        expected = torch.from_numpy(cut.resample(24000).load_audio()).mean(dim=0)
        torch.testing.assert_close(cut_audio(cut, 24000), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("rate", [44101, 22051, 7999])
def test_an_odd_rate_is_resampled_without_a_huge_filter(tmp_path, monkeypatch, rate):
    monkeypatch.delattr("torchaudio.functional.resample")
    monkeypatch.delattr("lhotse.augmentation.torchaudio.get_or_create_resampler")
    soundfile.write(tmp_path / "a.wav", glide(1, rate), rate)
    cut = cut_of(tmp_path / "a.wav", 0, 1, rate)
    for audio in (read_audio(tmp_path / "a.wav", 24000), cut_audio(cut, 24000), cut_audio(cut.resample(24000), 24000)):
        assert error_of(audio, glide(1, 24000)) < 0.002


def test_a_tone_above_the_models_band_does_not_come_back_as_an_alias(tmp_path):
    tone = np.hanning(48000) * np.sin(2 * np.pi * 13000 * np.arange(48000) / 48000)
    soundfile.write(tmp_path / "a.wav", tone, 48000, "FLOAT")
    cut = cut_of(tmp_path / "a.wav", 0, 1, 48000)
    for audio in (read_audio(tmp_path / "a.wav", 24000), cut_audio(cut.resample(24000), 24000)):
        assert audio.abs().max() < 1e-4


def test_what_cannot_be_read_is_named(tmp_path):
    write_media(tmp_path / "a.m4a", glide(3), RATE, movflags="faststart")
    content = (tmp_path / "a.m4a").read_bytes()
    (tmp_path / "half.m4a").write_bytes(content[: len(content) // 2])
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile a.m4a\n")
    for name, message in (("half.m4a", "is truncated: .* of the 3.00 s"), ("list.m4a", "unknown format")):
        with pytest.raises(UserError, match=f"{name}.*{message}"):
            read_audio(tmp_path / name, RATE)
