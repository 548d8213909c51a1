from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Average the weights over a window of training. The folder may be ours or icefall's."""

    exp_dir: Path
    epoch: int | None = None
    """End the window at epoch-E.pt."""
    iter: int | None = None
    """End the window at the last checkpoint-N.pt with N up to this."""
    avg: int
    """The window's length, in epochs or in intervals between checkpoints."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.average import write_average

    if flags.iter is not None and flags.epoch is None:
        output = write_average(flags.exp_dir, "checkpoint", flags.iter, flags.avg)
    elif flags.epoch is not None and flags.iter is None:
        output = write_average(flags.exp_dir, "epoch", flags.epoch, flags.avg)
    else:
        raise UserError("give either --epoch or --iter")
    print(f"Wrote {output}")
