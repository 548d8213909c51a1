import pytest
import torch

from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.audio.pitch import pitch_of_mel_frames, track_pitch


def buzz(hz, rate, first_harmonic=1):
    """Harmonics up to 3 kHz at a pitch that is given for each sample."""
    phase, numbers = 2 * torch.pi * hz.double().cumsum(0) / rate, torch.arange(first_harmonic, int(3000 / hz.max()) + 1)
    return 0.1 * ((numbers[:, None] * phase).sin() / numbers[:, None]).sum(dim=0).float()


@pytest.mark.parametrize(("low", "rate"), [(47, 24000), (65, 16000), (110, 24000), (220, 44100), (400, 8000)])
@pytest.mark.parametrize("first_harmonic", [1, 2])
def test_a_glide_in_noise_is_tracked_within_a_percent(low, rate, first_harmonic):
    torch.manual_seed(0)
    audio = buzz(torch.linspace(low, 1.5 * low, rate), rate, first_harmonic) + 0.005 * torch.randn(rate)
    pitch = track_pitch(audio, rate, 0.01)
    torch.testing.assert_close(pitch[4:-4], torch.linspace(low, 1.5 * low, 101)[4:-4], rtol=0.01, atol=0)


def test_noise_silence_and_a_faint_hum_are_unvoiced():
    torch.manual_seed(0)
    tone = buzz(torch.full((8000,), 150.0), 16000)
    pitch = track_pitch(torch.cat([0.1 * torch.randn(8000), tone, torch.zeros(8000), 0.003 * tone]), 16000, 0.01)
    assert not pitch[:47].any() and pitch[53:97].all() and not pitch[103:].any()


@pytest.mark.parametrize("audio", [torch.zeros(0), torch.ones(1), torch.zeros(500), torch.ones(500)])
def test_audio_without_sound_has_no_pitch(audio):
    assert track_pitch(audio, 16000, 0.01).tolist() == [0] * (len(audio) // 160 + 1)


@pytest.mark.parametrize(("name", "first_centre"), [("vocos", 0), ("bigvgan", 128)])
def test_the_pitch_is_that_at_the_centre_of_each_mel_frame(name, first_centre):
    hz = torch.linspace(200, 300, 12000)
    audio = buzz(hz, 24000)
    pitch = pitch_of_mel_frames(audio, MELS[name], len(log_mel(audio, MELS[name])))
    assert float((pitch - hz[first_centre::256][: len(pitch)])[4:-4].mean().abs()) < 0.3  # half a frame is 1 Hz
