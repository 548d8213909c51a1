"""Synthetic speakers of a made-up language of vowels and a hiss, whose questions end in a rise."""

import random

import numpy as np
import soundfile

from tests import tones

RATE = 16000
FORMANTS_HZ = {"a": 1400, "o": 800, "i": 2200}
LOW_HZ, HIGH_HZ = 110, 220
RISE = 6
"""Semitones, over the second half of a question. A statement falls by as much."""


def speak(text, pitch_hz, bright):
    """The timbre is independent of the pitch: a bright voice has a resonance at 4 kHz, which a dull one lacks."""
    chars = np.repeat(list(f" {text} "), [round(RATE * (0.1 if char.isalpha() else 0.06)) for char in f" {text} "])
    ending = np.linspace(-1, 1, len(chars)).clip(min=0) * (RISE if text.endswith("?") else -RISE)
    hz = pitch_hz * 2 ** ((ending - ending.mean()) / 12)
    formant, numbers = np.array([FORMANTS_HZ.get(char, 0) for char in chars]), np.arange(1, 6000 // pitch_hz)[:, None]
    peaks = sum(
        size * np.exp(-(((numbers * hz - at) / 500) ** 2)) for size, at in ((1, 0), (1, formant), (bright / 2, 4000))
    )
    voice = (peaks * np.sin(2 * np.pi * numbers * hz.cumsum() / RATE + numbers**2)).sum(axis=0) * (formant > 0)
    noise = np.random.default_rng(len(text)).standard_normal(len(chars)) * np.where(chars == "s", 0.3, 0.005)
    return (0.05 * (voice / voice[formant > 0].std() + noise)).astype(np.float32)


def write_corpus(folder, count):
    rng, lines = random.Random(0), []
    folder.mkdir(parents=True)
    for number in range(count):
        text = " ".join("".join(rng.sample("aois", 3)) for _ in range(rng.randint(3, 4))) + rng.choice(".?")
        soundfile.write(folder / f"u{number}.wav", speak(text, (LOW_HZ, HIGH_HZ)[number % 2], number // 2 % 2), RATE)
        lines.append(f"u{number}|{text}\n")
    (folder / "metadata.csv").write_text("".join(lines), "utf-8")
    return folder / "metadata.csv"


def prepare(folder, count):
    return tones.prepare(write_corpus(folder / "download", count), folder / "data", aligner_steps=40)
