"""The flags of tts-core train-vocoder."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.flags import Device, check_at_least


@dataclass(frozen=True, kw_only=True)
class TrainVocoderFlags:
    """Train a small vocoder on a corpus, in minutes. tts-core export --corpus-vocoder stores it in a voice's bundle."""

    manifest_dir: Path
    """The output of tts-core features. The vocoder takes the same mel."""
    output_dir: Path
    """The folder in which to write the vocoder."""
    max_steps: int = 2400
    """The number of updates to train for."""
    max_speech_minutes: float = 30.0
    """Use only this much of the training set, from its start. It is held in memory."""
    device: Device = "auto"
    seed: int = 42

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_steps", "max_speech_minutes")
