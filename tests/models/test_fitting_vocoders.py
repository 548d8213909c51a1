"""The vocoders that need no training to work: the guided one starts as plain signal processing."""

import pytest
import torch

from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.audio.pitch import track_pitch
from tts_core.models import vocoder as chunking
from tts_core.models.griffin_lim import GriffinLim
from tts_core.models.guided_fit import GuidedFitArchitecture
from tts_core.models.mel_fit import MelFit

each_vocoder = pytest.mark.parametrize("build", [GriffinLim, MelFit, GuidedFitArchitecture().build])
each_mel = pytest.mark.parametrize("config", MELS.values(), ids=MELS)


def vowel():
    """A gliding pitch with harmonics, which swells five times a second."""
    time = torch.arange(24000) / 24000
    phase = 2 * torch.pi * (140 * time + 40 * time**2)
    voice = sum((number * phase).sin() / number for number in range(1, 30))
    noise = torch.randn(24000, generator=torch.Generator().manual_seed(0))
    return (0.1 * voice + 0.005 * noise) * (0.02 + (5 * torch.pi * time).sin() ** 4)


@each_vocoder
@each_mel
def test_the_output_has_the_mel_that_went_in(build, config):
    mel = log_mel(vowel(), config)
    audio = build(config)(mel.T[None])
    assert audio.shape == (1, 1, len(mel) * config.hop_length)

    def error(delay):
        return (log_mel(audio[0, 0].roll(delay), config)[: len(mel)] - mel)[2:-2].abs().mean()

    assert error(0) < 0.25  # nats
    assert error(0) < min(error(-128), error(128))  # the first two mels centre their frames half a hop apart


@each_vocoder
@each_mel
@pytest.mark.parametrize("num_frames", [1, 2, 9])
def test_any_mel_gives_the_same_finite_audio_each_time(build, config, num_frames):
    mel, vocoder = 100 * torch.randn(2, config.num_mels, num_frames), build(config)
    state, audio = torch.get_rng_state(), vocoder(mel)
    assert audio.shape == (2, 1, num_frames * config.hop_length) and audio.isfinite().all()
    assert audio.equal(vocoder(mel)) and state.equal(torch.get_rng_state())


def steady_voice(pitch_hz):
    phase = 2 * torch.pi * pitch_hz * torch.arange(12000) / 24000
    return sum(0.1 * (number * phase).sin() / number for number in range(1, 8000 // pitch_hz))


@each_mel
@pytest.mark.parametrize("pitch_hz", [105, 220, 410])
def test_mel_fitting_keeps_the_pitch_and_its_harmonics(config, pitch_hz):
    audio = MelFit(config)(log_mel(steady_voice(pitch_hz), config).T[None])[0, 0]
    assert track_pitch(audio, 24000, 0.01).median() == pytest.approx(pitch_hz, rel=0.01)
    spectrum = torch.fft.rfft(audio * torch.hann_window(len(audio)), 12000).abs()  # 2 Hz a bin
    harmonic = torch.arange(len(spectrum)) * 2 / pitch_hz
    is_high, distance = (harmonic * pitch_hz - 1500).abs() < 500, (harmonic - harmonic.round()).abs()
    assert spectrum[is_high & (distance < 0.25)].norm() > 1.3 * spectrum[is_high & (distance > 0.25)].norm()


@each_mel
def test_the_pulses_of_chunks_join(config, monkeypatch):
    arch = GuidedFitArchitecture(iterations=2)
    vocoder = chunking.Vocoder(arch.build(config), config, arch.context_frames(config))
    mel = log_mel(vowel().repeat(5), config).T[None]
    whole = vocoder(mel)
    monkeypatch.setattr(chunking, "CHUNK_FRAMES", 256)
    assert vocoder.context_frames < 256 < mel.shape[-1]
    assert (vocoder(mel) - whole).abs().max() < 0.01 * whole.abs().max()
