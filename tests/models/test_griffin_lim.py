import pytest
import torch

from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.models.griffin_lim import GriffinLim


def vowel():
    """A gliding pitch with harmonics, which swells five times a second."""
    time = torch.arange(24000) / 24000
    phase = 2 * torch.pi * (140 * time + 40 * time**2)
    voice = sum((number * phase).sin() / number for number in range(1, 30))
    noise = torch.randn(24000, generator=torch.Generator().manual_seed(0))
    return (0.1 * voice + 0.005 * noise) * (0.02 + (5 * torch.pi * time).sin() ** 4)


@pytest.mark.parametrize("config", MELS.values(), ids=MELS)
def test_the_output_has_the_mel_that_went_in(config):
    mel = log_mel(vowel(), config)
    audio = GriffinLim(config)(mel.T[None])
    assert audio.shape == (1, 1, len(mel) * config.hop_length)

    def error(delay):
        return (log_mel(audio[0, 0].roll(delay), config)[: len(mel)] - mel)[2:-2].abs().mean()

    assert error(0) < 0.25  # nats
    assert error(0) < min(error(-128), error(128))  # the first two mels centre their frames half a hop apart


@pytest.mark.parametrize("config", MELS.values(), ids=MELS)
@pytest.mark.parametrize("num_frames", [1, 2, 9])
def test_any_mel_gives_the_same_finite_audio_each_time(config, num_frames):
    mel, vocoder = 100 * torch.randn(2, config.num_mels, num_frames), GriffinLim(config)
    state, audio = torch.get_rng_state(), vocoder(mel)
    assert audio.shape == (2, 1, num_frames * config.hop_length) and audio.isfinite().all()
    assert audio.equal(vocoder(mel)) and state.equal(torch.get_rng_state())
