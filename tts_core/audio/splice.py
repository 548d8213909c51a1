"""Replacing stretches of a recording, and keeping all its other samples as they are."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import soundfile
import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.activity import dc_offset
from tts_core.audio.reading import open_sound
from tts_core.audio.sndfile import SndfileSound
from tts_core.base.files import atomic_path

FADE_S = 0.015
MAX_SLIDE_S = 0.006  # half the period of a low voice
_FORMATS = {".wav": ("WAV", "FLOAT"), ".flac": ("FLAC", "PCM_24")}  # each with its finest usual sample type
_EXACT_SUBTYPES = ("PCM_S8", "PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")


class Recording(NamedTuple):
    """A file's samples as it holds them."""

    samples: Tensor
    """[samples, channels], in float64, which holds every sample type exactly."""
    sample_rate: int
    subtype: str
    """libsndfile's name for the sample type, such as PCM_24. A compressed file decodes to FLOAT."""

    @classmethod
    def read(cls, path: Path) -> "Recording":
        with open_sound(path) as sound:
            if isinstance(sound, SndfileSound) and (subtype := soundfile.info(path).subtype) in _EXACT_SUBTYPES:
                return cls(torch.from_numpy(soundfile.read(path, always_2d=True)[0]), sound.sample_rate, subtype)
            return cls(torch.from_numpy(sound.read()).double(), sound.sample_rate, "FLOAT")

    def write(self, path: Path) -> None:
        """Writes WAV or FLAC, with the same sample type if that format has it."""
        name, subtype = _FORMATS[path.suffix.lower()]
        if soundfile.check_format(name, self.subtype):
            subtype = self.subtype
        buffer = io.BytesIO()  # Python writes the file, since its errors name the cause and libsndfile's do not
        soundfile.write(buffer, self.samples.numpy(), self.sample_rate, subtype, format=name)
        with atomic_path(path) as partial:
            partial.write_bytes(buffer.getvalue())


class Patch(NamedTuple):
    """`audio[new]` replaces the samples `old`. Around that stretch, `audio` imitates the recording, for the fades."""

    old: slice
    audio: Tensor
    """[samples], at the recording's sample rate."""
    new: slice


def is_lossless(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def splice(recording: Recording, patches: Sequence[Patch]) -> tuple[Recording, list[tuple[slice, slice]]]:
    """Returns the patched recording, and for each patch the samples that went and that came, with the fades.

    The patches are in order, and at least two fades apart. Each end of one slides to where its waveform best matches
    the recording's, so that the two do not cancel in the fade. The channels keep their balance and DC offset.
    """
    samples = recording.samples
    fade, slide = (round(seconds * recording.sample_rate) for seconds in (FADE_S, MAX_SLIDE_S))
    offset = samples.new_tensor([dc_offset(channel) for channel in samples.T])
    mono = (samples - offset).mean(dim=1)
    balance = mono @ (samples - offset) / mono.square().sum()
    pieces, places, done, length = [], [], 0, 0
    for old, audio, new in patches:
        start, end = old.start, min(old.stop, len(samples))
        before, after = slice(max(0, start - fade), start), slice(end, min(end + fade, len(samples)))
        fade_in, fade_out, spare = start - before.start, after.stop - end, fade + slide
        audio = F.pad(audio.double(), (spare, spare + 1))
        first = _best_match(audio, mono[before], spare + new.start - fade_in, slide)
        last = _best_match(audio, mono[after], spare + new.stop, slide) + fade_out
        piece = (audio[first:last, None] * balance + offset).clamp(-1, 1)
        piece[:fade_in] = torch.lerp(samples[before], piece[:fade_in], _ramp(fade_in))
        piece[len(piece) - fade_out :] = torch.lerp(piece[len(piece) - fade_out :], samples[after], _ramp(fade_out))
        pieces += [samples[done : before.start], piece]
        length += before.start - done
        places.append((slice(before.start, after.stop), slice(length, length + len(piece))))
        done, length = after.stop, length + len(piece)
    return recording._replace(samples=torch.cat([*pieces, samples[done:]])), places


def _best_match(audio: Tensor, target: Tensor, start: int, slide: int) -> int:
    """Returns the place within `slide` samples of `start` from which `audio` correlates best with `target`."""
    if not target.any():
        return start
    candidates = audio[start - slide : start + slide + len(target)].unfold(0, len(target), 1)
    return start - slide + int((F.normalize(candidates, dim=1) @ target).argmax())


def _ramp(length: int) -> Tensor:
    return torch.linspace(0, 1, length + 2, dtype=torch.float64)[1:-1, None]
