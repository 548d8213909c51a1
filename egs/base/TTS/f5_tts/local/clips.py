"""Finishing a clip, the same way for synthetic and real speech, and listing the clips."""

import csv
import wave
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soxr

SAMPLE_RATE = 24000
_LEVEL_DB = -23  # of the speech, without its pauses
_MAX_PEAK = 0.95
_NOISE_DB = -80  # the teacher's pauses are digital silence, whose logarithm no recording has
_WINDOW = 240
_MARGIN = 2400
_SOUND_DB = -42  # these two are relative to the loudest window
_SPEECH_DB = -30
_EQ_LOWEST_HZ, _EQ_HIGHEST_HZ = 100, 10000


def finish(audio: np.ndarray, rate: int, size: float, eq_db: Sequence[float], seed: int) -> np.ndarray:
    """Returns the clip at 24 kHz, resized, equalized, trimmed and at the corpus's level."""
    if rate * size != SAMPLE_RATE:
        audio = soxr.resample(audio, rate * size, SAMPLE_RATE)
    audio = np.pad(audio, (_MARGIN, _MARGIN + -len(audio) % _MARGIN))
    if eq_db:
        log_hz = np.log(np.fft.rfftfreq(len(audio), 1 / SAMPLE_RATE).clip(min=1))
        gain_db = np.interp(log_hz, np.log(np.geomspace(_EQ_LOWEST_HZ, _EQ_HIGHEST_HZ, len(eq_db))), eq_db).astype(
            np.float32
        )
        audio = np.fft.irfft(np.fft.rfft(audio) * 10 ** (gain_db / 20))
    power = np.square(audio).reshape(-1, _WINDOW).mean(axis=1)
    sound, speech = (np.flatnonzero(power >= power.max() * 10 ** (db / 10)) for db in (_SOUND_DB, _SPEECH_DB))
    audio = audio[max(0, sound[0] * _WINDOW - _MARGIN) : (sound[-1] + 1) * _WINDOW + _MARGIN]
    gain = min(10 ** (_LEVEL_DB / 20) / np.sqrt(power[speech].mean()), _MAX_PEAK / np.abs(audio).max())
    return audio * gain + np.random.default_rng(seed).standard_normal(len(audio), np.float32) * 10 ** (_NOISE_DB / 20)


def clip_path(folder: Path, speaker: str, clip_id: str) -> Path:
    return folder / "wavs" / speaker / f"{clip_id}.wav"


def write_clip(path: Path, audio: np.ndarray, rate: int, size: float, eq_db: Sequence[float] = ()) -> None:
    """Finishes the clip and writes it. A file that exists is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    audio = finish(audio, rate, size, eq_db, seed=zlib.crc32(path.name.encode()))
    with wave.open(str(partial), "wb") as file:  # soundfile would wait for the disk after each clip
        file.setparams((1, 2, SAMPLE_RATE, len(audio), "NONE", ""))
        file.writeframes((audio * 32768).round().astype(np.int16).tobytes())
    partial.replace(path)


def write_table(path: Path, clips: Iterable[tuple[str, str, str, str]]) -> None:
    """Lists each clip, given as its id, text, speaker and language."""
    rows = [
        (name, clip_path(Path(), speaker, name), text, speaker, language) for name, text, speaker, language in clips
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("id", "audio", "text", "speaker", "language"), *rows])
