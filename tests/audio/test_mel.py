import numpy as np
import pytest
import torch
from scipy.signal import ShortTimeFFT, get_window
from transformers.audio_utils import mel_filter_bank

from tests.peers import f5_tts
from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel


def noise(*shape):
    return 0.1 * torch.randn(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("name", ["vocos", "bigvgan"])
@pytest.mark.parametrize("num_samples", [1024, 12_001])
def test_equals_upstream_within_a_ten_thousandth_of_a_nat(name, num_samples):
    audio = noise(3, num_samples) * torch.tensor([[1], [1e-4], [0]])  # the quiet ones meet the floors
    expected = f5_tts("model.modules").MelSpec(mel_spec_type=name)(audio).mT
    torch.testing.assert_close(log_mel(audio, MELS[name]), expected, atol=1e-4, rtol=0)


def test_tacotrons_equals_scipys_spectrum_through_transformers_filters():
    audio = noise(3, 12_001) * torch.tensor([[1], [1e-4], [0]])
    spectrum = ShortTimeFFT(get_window("hann", 1200), 300, 24000, mfft=2048).stft(audio.numpy(), p0=0, p1=41)
    mel = mel_filter_bank(1025, 80, 0, 12000, 24000, "slaney", "slaney").T @ np.sqrt(np.abs(spectrum) ** 2 + 1e-9)
    expected = torch.from_numpy(mel).float().mT.clamp(min=1e-5).log()
    torch.testing.assert_close(log_mel(audio, MELS["tacotron"]), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("num_samples", [600, 767, 768, 769])
def test_number_of_frames(num_samples):
    assert log_mel(noise(num_samples), MELS["vocos"]).shape == (num_samples // 256 + 1, 100)
    assert log_mel(noise(num_samples), MELS["bigvgan"]).shape == (num_samples // 256, 100)


@pytest.mark.parametrize("name", MELS)
def test_one_sample_still_gives_a_frame(name):
    mel = log_mel(noise(1), MELS[name])
    assert len(mel) and mel.isfinite().all()


@pytest.mark.parametrize("name", MELS)
def test_autocast_changes_nothing(name):
    with torch.autocast("cpu", torch.bfloat16):
        mel = log_mel(noise(2000), MELS[name])
    assert mel.equal(log_mel(noise(2000), MELS[name]))
