"""Writing speech piece by piece, in the format that a file's suffix names, without clipping."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import soundfile
import soxr
import torch
from torch import Tensor

from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path

SAMPLE_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
TELEPHONE_RATE = 8000
_MAX_WAV_BYTES = 2**32 - 1024  # its header counts in 32 bits


@dataclass(frozen=True)
class Codec:
    name: str
    ceiling: float = 1.0
    """The highest level that comes back unclipped. A lossy decoder overshoots the peaks that were encoded."""
    sample_rates: tuple[int, ...] = SAMPLE_RATES

    def check(self, sample_rate: int | None) -> None:
        if sample_rate is not None and sample_rate not in self.sample_rates:
            rates = ", ".join(map(str, self.sample_rates))
            raise UserError(f"the sample rate of {self.name} must be one of {rates}, not {sample_rate}")

    def rate_for(self, model_rate: int) -> int:
        """Returns the sample rate to use when none was asked for."""
        if self is MU_LAW:
            return TELEPHONE_RATE
        if self is PCM:
            return model_rate
        return next((rate for rate in self.sample_rates if rate >= model_rate), self.sample_rates[-1])

    def prepare(self, audio: Tensor, sample_rate: int, new_rate: int) -> Tensor:
        """Resamples `audio` [samples], and then scales it down if it would clip, since resampling moves the peaks."""
        audio = audio.detach().float().cpu()
        if new_rate != sample_rate:  # torchaudio's short filter would let every "s" alias into a telephone's band
            audio = torch.from_numpy(soxr.resample(audio.numpy(), sample_rate, new_rate))
        return limit_peak(audio, self.ceiling)


PCM = Codec("PCM")
MU_LAW = Codec("µ-law", ceiling=0.98)
MP3 = Codec("MP3", ceiling=0.75)
AAC = Codec("AAC", ceiling=0.75)
OPUS = Codec("Opus", ceiling=0.75, sample_rates=(8000, 12000, 16000, 24000, 48000))

# Each suffix's codec, with libsndfile's names for its container and its encoding.
_FILE_TYPES = {
    ".wav": (PCM, "WAV", "PCM_16"),
    ".flac": (PCM, "FLAC", "PCM_16"),
    ".mp3": (MP3, "MP3", "MPEG_LAYER_III"),
    ".opus": (OPUS, "OGG", "OPUS"),
    ".ogg": (OPUS, "OGG", "OPUS"),
    ".ulaw": (MU_LAW, "RAW", "ULAW"),
}
SUFFIXES = tuple(_FILE_TYPES)


def limit_peak(audio: Tensor, ceiling: float = 1.0) -> Tensor:
    """Scales `audio` down if its peak is above `ceiling`."""
    return audio / (audio.abs().max() / ceiling).clamp(min=1)


class AudioFile:
    """A mono file to be written. Its settings are checked at once, before there is any audio to lose."""

    def __init__(self, path: Path, sample_rate: int | None = None, mu_law: bool = False) -> None:
        self.path, self._sample_rate = path, sample_rate
        self._codec, self._container, self._encoding = _FILE_TYPES.get(path.suffix.lower(), _FILE_TYPES[".wav"])
        if mu_law:
            if self._container not in ("WAV", "RAW"):
                raise UserError(f"{path} cannot hold µ-law: use a name that ends in .wav or .ulaw")
            self._codec, self._encoding = MU_LAW, "ULAW"
        self._codec.check(sample_rate)

    @contextmanager
    def writing(self, model_rate: int) -> Iterator[Callable[[Tensor], None]]:
        """Yields a function that appends audio [samples] at `model_rate`. The file appears if the block succeeds."""
        rate = self._sample_rate or self._codec.rate_for(model_rate)

        def append(audio: Tensor) -> None:
            file.write(self._codec.prepare(audio, model_rate, rate).numpy())
            if self._container == "WAV" and partial.stat().st_size > _MAX_WAV_BYTES:
                raise UserError(f"{self.path} would pass the 4 GiB that a WAV file can hold: write .flac instead")

        # Python opens the file, since its errors name the cause and libsndfile's do not.
        with atomic_path(self.path) as partial, partial.open("wb") as raw:
            try:
                with soundfile.SoundFile(
                    raw.fileno(), "w", rate, 1, self._encoding, format=self._container, closefd=False
                ) as file:
                    yield append
            except soundfile.LibsndfileError as error:
                raise OSError(f"cannot write {self.path} ({error.error_string}): is the disk full?") from error
