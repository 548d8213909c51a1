"""The condition of a recording, measured on synthetic syllables in known rooms and noise."""

import numpy as np
import pytest
import soxr

from tests.syllables import RATE, in_room, syllables, with_noise
from tts_core.audio.condition import measure_condition, typical


def measured(change, rate=RATE):
    return typical([measure_condition(change(syllables(seed)), rate) for seed in range(3)])


def test_dry_speech_has_no_fault_at_any_usual_level():
    loud, soft = measured(lambda speech: speech), measured(lambda speech: speech / 10)
    assert loud.faults == soft.faults == []
    assert loud.level_dbfs - soft.level_dbfs == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("snr_db", [5, 15, 25])
def test_noise_is_measured_even_between_digital_silence(snr_db):
    condition = measured(lambda speech: np.pad(with_noise(speech, snr_db), RATE))
    assert condition.snr_db == pytest.approx(snr_db, abs=3) and "noisy" in condition.faults


@pytest.mark.parametrize("decay_s", [0.4, 0.8])
def test_echo_is_measured(decay_s):
    condition = measured(lambda speech: in_room(speech, decay_s))
    assert condition.decay_s == pytest.approx(decay_s, rel=0.3) and condition.needs_cleaning


@pytest.mark.parametrize("recorded_at", [8000, 16000])
def test_the_band_is_that_of_the_speech_and_not_of_the_file_or_the_noise(recorded_at):
    def stored(speech):
        return with_noise(soxr.resample(soxr.resample(speech, RATE, recorded_at), recorded_at, 48000), 30)

    assert measured(stored, 48000).band_hz == pytest.approx(recorded_at / 2, abs=500)


@pytest.mark.parametrize(
    ("fault", "change"),
    [
        ("clipped", lambda speech: (20 * speech).clip(-1, 1)),
        ("quiet", lambda speech: speech / 50),
        ("silent", lambda speech: 0 * speech),
        ("cut off", lambda speech: speech[np.abs(speech).argmax() :]),
    ],
)
def test_other_faults(fault, change):
    assert fault in measured(change).faults


@pytest.mark.parametrize("samples", [[], [0.5], [np.nan] * 999, [1.0] * RATE])
def test_any_samples_give_finite_measures(samples):
    condition = measure_condition(np.array(samples), RATE)
    assert np.isfinite([condition.level_dbfs, condition.snr_db, condition.clipped]).all()
