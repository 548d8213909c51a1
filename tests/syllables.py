"""Bursts of noise with the rhythm of speech, and the rooms and noise to hear them in."""

import numpy as np

RATE = 16000


def syllables(seed):
    rng = np.random.default_rng(seed)
    lengths_s = [0.3, *(rng.uniform(*limits) for _ in range(4) for limits in ((0.15, 0.25), (0.3, 0.45))), 0]
    envelope = np.repeat([0.0002, 0.1] * 5, np.multiply(lengths_s, RATE).astype(int))
    return (envelope * rng.standard_normal(len(envelope))).astype(np.float32)


def with_noise(speech, snr_db):
    return speech + 0.1 * 10 ** (-snr_db / 20) * np.random.default_rng(99).standard_normal(len(speech))


def in_room(speech, decay_s):
    time_s = np.arange(RATE) / RATE
    response = np.random.default_rng(98).standard_normal(RATE) * 10 ** (-3 * time_s / decay_s)
    size = len(speech) + RATE
    return np.fft.irfft(np.fft.rfft(speech, size) * np.fft.rfft(response / np.linalg.norm(response), size))
