"""Put the dry prompts into a simulated room, to measure what a voice loses there.

The echo is pyroomacoustics' image-source model. The cleaner was trained with another simulator, and on other speakers.
"""

import shutil
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import av
import numpy as np
import pyroomacoustics
from lhotse import AudioSource, CutSet, MonoCut, Recording
from pyroomacoustics.experimental import measure_rt60
from scipy.signal import fftconvolve, resample_poly

from tts_core.recipe import parse_flags

RATE = 48000
PAUSES_S = (0.2, 0.5)  # before and after each prompt
LOUDEST_PEAK_DB = -2
CODECS = {"wav": ("pcm_s16le", 0), "m4a": ("aac", 96_000), "opus": ("libopus", 16_000)}


@dataclass(frozen=True)
class Room:
    decay_s: float | None = None
    size_m: tuple[float, float, float] = (5.0, 4.0, 2.6)
    distance_m: float = 0.45
    snr_db: float | None = None
    noise_slope_db: float = -3
    """For each octave. -3 is pink noise."""
    mains_hz: int | None = None
    """The hum is 20 dB below the speech."""
    level_range_db: float = 0
    suffix: str = "wav"


ROOMS = {
    "living_room": Room(decay_s=0.45, snr_db=20, level_range_db=15, suffix="m4a"),
    "noise": Room(snr_db=10, mains_hz=50),
    "message": Room(suffix="opus"),
    # Settings are chosen on these two.
    "office": Room(0.55, (6.3, 3.4, 2.9), distance_m=0.4, snr_db=22, noise_slope_db=-4.5, level_range_db=10),
    "fan": Room(snr_db=12, noise_slope_db=-2, mains_hz=60),
}


@dataclass(frozen=True)
class Flags:
    """Write the training and validation cuts as if recorded in a room. The test cuts stay dry, to compare with."""

    room: Literal["living_room", "noise", "message", "office", "fan"]
    manifest_dir: Path
    output_dir: Path
    audio_dir: Path


def impulse_response(room: Room, decay_s: float) -> np.ndarray:
    """Sabine's formula is only rough for such a room, so the walls are corrected by the decay that they give."""
    mouth, asked_s = np.array([0.37 * room.size_m[0], 0.42 * room.size_m[1], 1.2]), decay_s
    for _ in range(3):
        absorption, order = pyroomacoustics.inverse_sabine(asked_s, room.size_m)
        box = pyroomacoustics.ShoeBox(
            room.size_m, RATE, materials=pyroomacoustics.Material(absorption), max_order=order
        )
        box.add_source(mouth).add_microphone(mouth + room.distance_m * np.array([0.8, 0.36, -0.48])).compute_rir()
        asked_s *= decay_s / measure_rt60(box.rir[0][0], RATE, decay_db=30)
    return box.rir[0][0]


def recorded(dry: np.ndarray, room: Room, response: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    speech = np.pad(dry, [round(each * RATE) for each in PAUSES_S])
    speech = fftconvolve(speech, response)[: len(speech)]
    audio = speech / np.sqrt(np.square(speech).sum() / len(dry))  # so that the added pauses do not count in the SNR
    if room.snr_db is not None:
        octaves = np.log2(np.fft.rfftfreq(len(audio), 1 / RATE).clip(min=50))
        spectrum = np.fft.rfft(rng.normal(size=len(audio))) * gain(room.noise_slope_db * octaves)
        noise = np.fft.irfft(spectrum, len(audio))
        audio += noise / noise.std() * gain(-room.snr_db)
    if room.mains_hz:
        phase = 2 * np.pi * room.mains_hz * np.arange(len(audio)) / RATE
        hum = np.sum([np.sin(number * phase + rng.uniform(0, 2 * np.pi)) / number for number in range(1, 13)], axis=0)
        audio += hum / hum.std() * gain(-20)
    return audio / np.abs(audio).max() * gain(LOUDEST_PEAK_DB - rng.uniform(0, room.level_range_db))


def gain(decibels: np.ndarray | float) -> np.ndarray:
    return np.power(10, decibels / 20)


def write(path: Path, audio: np.ndarray) -> None:
    codec, bit_rate = CODECS[path.suffix[1:]]
    frame = av.AudioFrame.from_ndarray(audio.astype(np.float32)[None], "flt", "mono")
    frame.sample_rate, frame.pts = RATE, 0
    with av.open(str(path), "w", container_options={"fflags": "bitexact"}) as container:
        stream = container.add_stream(codec, RATE, layout="mono")
        stream.bit_rate = bit_rate
        container.mux([*stream.encode(frame), *stream.encode(None)])


def in_room(cut: MonoCut, room: Room, response: np.ndarray, folder: Path) -> MonoCut:
    dry = resample_poly(cut.load_audio()[0], RATE, cut.sampling_rate)
    audio = recorded(dry, room, response, np.random.default_rng(zlib.crc32(cut.id.encode())))
    path, duration = folder / f"{cut.id}.{room.suffix}", len(audio) / RATE
    write(path, audio)
    return replace(
        cut,
        duration=duration,
        recording=Recording(cut.recording_id, [AudioSource("file", [0], str(path))], RATE, len(audio), duration),
        supervisions=[replace(cut.supervisions[0], duration=duration)],
        custom={"audio_crc32": f"{zlib.crc32(path.read_bytes()):08x}"},
    )


def simulate(flags: Flags) -> None:
    room, folder = ROOMS[flags.room], flags.audio_dir.resolve()
    response = impulse_response(room, room.decay_s) if room.decay_s else np.ones(1)
    folder.mkdir(parents=True, exist_ok=True)
    flags.output_dir.mkdir(parents=True, exist_ok=True)
    for name in ("cuts_train.jsonl.gz", "cuts_valid.jsonl.gz"):
        cuts = [in_room(cut, room, response, folder) for cut in CutSet.from_file(flags.manifest_dir / name)]
        CutSet.from_cuts(cuts).to_file(flags.output_dir / name)
    shutil.copy(flags.manifest_dir / "cuts_test.jsonl.gz", flags.output_dir)


if __name__ == "__main__":
    simulate(parse_flags(Flags))
