import numpy as np
import pytest
import soundfile
import torch

from tts_core.audio.io import read_audio, write_wav
from tts_core.base.errors import UserError


def tone(rate):
    return 0.4 * torch.sin(2 * torch.pi * 440 * torch.arange(rate // 2, dtype=torch.float64) / rate).float()


@pytest.mark.parametrize(
    ("name", "rate", "subtype"),
    [("a.wav", 24000, "PCM_16"), ("a.WAV", 48000, "FLOAT"), ("a.wav", 44100, "PCM_24"), ("голос 1.flac", 16000, None)],
)
def test_any_stereo_file_reads_as_the_same_mono(tmp_path, name, rate, subtype):
    soundfile.write(tmp_path / name, torch.stack([1.5 * tone(rate), 0.5 * tone(rate)], dim=1).numpy(), rate, subtype)
    torch.testing.assert_close(read_audio(tmp_path / name, 24000)[50:-50], tone(24000)[50:-50], atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such audio file"),
        (b"", "cannot read"),
        (b"id|text\n" * 20, "cannot read"),
        (np.zeros(0), "no samples"),
        (np.array([0, np.nan]), "NaN"),
        (np.zeros(24000), "lasts 3 s; the limit is 2 s"),
    ],
    ids=["missing", "no bytes", "text", "no samples", "NaN", "too long"],
)
def test_bad_files_are_named(tmp_path, content, message):
    path = tmp_path / "bad.wav"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content is not None:
        soundfile.write(path, content, 8000, "FLOAT")
    with pytest.raises(UserError, match=message) as error:
        read_audio(path, 24000, max_duration_s=2)
    assert str(path) in str(error.value)


@pytest.mark.parametrize(("gain", "expected_gain"), [(1, 1), (10, 2.5)])
def test_writing_keeps_the_level_unless_it_would_clip(tmp_path, gain, expected_gain):
    path = tmp_path / "new" / "a.wav"
    write_wav(path, gain * tone(24000), 24000)
    torch.testing.assert_close(read_audio(path, 24000), expected_gain * tone(24000), atol=1e-4, rtol=0)
    assert list(path.parent.iterdir()) == [path]
