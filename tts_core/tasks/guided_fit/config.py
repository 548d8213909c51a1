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
    pretrained_model_path: Path | None = None
    """Start from the vocoder inside this voice's bundle."""
    max_steps: int | None = None
    """The number of updates to train for: by default 2400, or as many as suit the speech when starting from the base or
    a voice adapted from it. 0 only copies the bundle's vocoder."""
    max_speech_minutes: float = 30.0
    """Use only this much of the training set, from its start. It is held in memory."""
    device: Device = "auto"
    seed: int = 42

    def __post_init__(self) -> None:
        check_at_least(self, 0 if self.pretrained_model_path else 1, "max_steps")
        check_at_least(self, 1, "max_speech_minutes")
