from dataclasses import dataclass
from pathlib import Path

from tts_core.checkpoint.bundle import write_bundle
from tts_core.checkpoint.export import Choice, bundle_of_checkpoint, bundle_of_run
from tts_core.checkpoint.store import load_checkpoint


@dataclass(frozen=True)
class Flags:
    """Turn a training run into a bundle, which speaks with no other file or flag."""

    exp_dir: Path = Path("exp")
    weights: Choice = "average"
    """The average over the end of the run, the EMA, or the last weights."""
    avg: int = 5
    """The most saves that the average spans. It also stays within the run's last fifth, and after update 1,000."""
    checkpoint: Path | None = None
    """Export this file instead, such as best-valid-loss.pt or the result of tts-core average."""
    output_dir: Path | None = None
    """By default, export/ beside the checkpoint."""


def run(flags: Flags) -> None:
    if flags.checkpoint:
        bundle = bundle_of_checkpoint(flags.checkpoint, load_checkpoint(flags.checkpoint), ema=flags.weights == "ema")
    else:
        bundle = bundle_of_run(flags.exp_dir, flags.weights, flags.avg)
    folder = flags.output_dir or (flags.checkpoint.parent if flags.checkpoint else flags.exp_dir) / "export"
    write_bundle(folder, bundle)
    print(f"Exported {bundle.source} to {folder}")
