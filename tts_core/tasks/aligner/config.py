"""The flags of tts-core align."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.flags import Device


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
    max_steps: int = 800
    """The number of updates to train the aligner for."""
    max_duration: float = 100.0
    """Seconds of audio in a batch."""
    device: Device = "auto"
    seed: int = 42
    track_pitch: bool = False
    """Also store each frame's pitch, for --pitch-conditioning. This reads the audio."""
    keep_misfits: bool = False
    """Keep the training cuts whose transcript plainly does not fit the audio. They are still listed."""
