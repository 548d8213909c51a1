from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Average the model weights over a range of checkpoints, from a run of tts-core or icefall."""

    exp_dir: Path
    epoch: int | None = None
    """End the range at the checkpoint epoch-E.pt."""
    iter: int | None = None
    """End the range at the last checkpoint-N.pt whose N is at most this."""
    avg: int
    """The length of the range, in epochs (with --epoch) or in intervals between checkpoints (with --iter)."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.average import write_average

    if flags.iter is not None and flags.epoch is None:
        output = write_average(flags.exp_dir, "checkpoint", flags.iter, flags.avg)
    elif flags.epoch is not None and flags.iter is None:
        output = write_average(flags.exp_dir, "epoch", flags.epoch, flags.avg)
    else:
        raise UserError("give either --epoch or --iter")
    print(f"Wrote {output}")
