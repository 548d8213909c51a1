"""The flags of tts-core clean and tts-core train-cleaner."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.flags import Device, check_at_least
from tts_core.pretrained import shipped


@dataclass(frozen=True, kw_only=True)
class CleanFlags:
    """Take noise and echo out of the recordings that need it, and even out their levels.

    No recording is changed. Cuts that need nothing are listed as they are, and the others point at new WAV files.
    """

    manifest_dir: Path
    """The output of tts-core split."""
    output_dir: Path
    every_clip: bool = False
    """Take noise and echo out of every clip, even where none is measured."""
    base: Path = shipped.BASE
    """A folder with a cleaner/ and a vocoder/. By default, the base that ships."""
    num_jobs: int = 1

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_jobs")


@dataclass(frozen=True, kw_only=True)
class TrainCleanerFlags:
    """Train the small network of tts-core clean, on dry speech of many speakers in simulated rooms."""

    manifest_dir: Path
    """The output of tts-core split. The recordings must be dry."""
    output_dir: Path
    """The folder in which to write the cleaner."""
    max_steps: int = 8000
    max_speech_minutes: float = 240.0
    """Use only this much of the training set, drawn at random. It is held in memory, at 4 MB a minute."""
    device: Device = "auto"
    seed: int = 42

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_steps", "max_speech_minutes")
