"""The flags of tts-core align."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.flags import Device, check_at_least


@dataclass(frozen=True, kw_only=True)
class AlignFlags:
    """Train the aligner, find the duration of every token, and leave out transcripts that do not fit."""

    manifest_dir: Path
    """The output of tts-core features."""
    tokens: Path
    """The tokens.txt of tts-core vocabulary."""
    output_dir: Path
    """The folder in which to write the aligned manifests, aligner/ and suspects.tsv."""
    pretrained_model_path: str | None = None
    """Start from the aligner of this bundle, if it has one."""
    max_steps: int | None = None
    """The number of updates. By default 1,000, and for a pretrained aligner fitted to the amount of speech."""
    room_front_end: bool = False
    """Also train a front end that undoes rooms and noise, for later fine-tuning. This corpus must be dry."""
    num_jobs: int = 1
    """The number of processes that read the transcripts, track the pitch and align. Several use no GPU."""
    max_duration: float | None = None
    """Seconds of audio in a batch. By default 100, and about 20 to fine-tune a pretrained aligner."""
    device: Device = "auto"
    seed: int = 42
    track_pitch: bool = True
    """Also store each frame's pitch, for --pitch-conditioning, in the cuts that have audio."""
    keep_misfits: bool = False
    """Keep the training cuts whose transcript plainly does not fit the audio. They are still listed."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_steps", "num_jobs")
        check_at_least(self, 0.1, "max_duration")
