"""The flags of tts-core align."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.flags import Device


@dataclass(frozen=True, kw_only=True)
class AlignFlags:
    """Train the aligner, time every token of the corpus, and list the transcripts that fit their audio worst."""

    manifest_dir: Path
    """The output of tts-core features."""
    tokens: Path
    """The tokens.txt of tts-core vocabulary."""
    output_dir: Path
    """Gets the aligned manifests, aligner/ and suspects.tsv."""
    pretrained_model_path: str | None = None
    """Start from the aligner of this bundle, if it has one."""
    max_steps: int = 800
    """Updates of the aligner."""
    max_duration: float = 100.0
    """Seconds of audio a batch."""
    device: Device = "auto"
    seed: int = 42
