"""The flags that choose a run's weights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tts_core.base.flags import Given, check_at_least

WeightsChoice = Literal["average", "ema", "last"]
Series = Literal["epoch", "checkpoint"]


@dataclass(frozen=True, kw_only=True)
class CheckpointChoice:
    epoch: int | None = None
    """Take epoch-E.pt, and not the newest checkpoint."""
    iter: int | None = None
    """Take the last checkpoint-N.pt whose N is at most this. As in icefall, it overrides --epoch unless it is 0."""
    avg: int | None = None
    """With --epoch or --iter, average over exactly this many epochs, or intervals between checkpoints, up to that one.
    Without them, it is the most to average over, within the last fifth of the run and after update 1,000."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "epoch", "avg")
        check_at_least(self, 0, "iter")

    @property
    def end(self) -> tuple[Series, int] | None:
        return ("checkpoint", self.iter) if self.iter else ("epoch", self.epoch) if self.epoch else None

    @property
    def words(self) -> list[tuple[str, int]]:
        """The flags that count, with their values."""
        pairs = ("iter", self.iter) if self.iter else ("epoch", self.epoch), ("avg", self.avg)
        return [(name, value) for name, value in pairs if value]

    @property
    def suffix(self) -> str:
        """Ends the names of this choice's results, as in test-epoch-30-avg-5."""
        return "".join(f"-{name}-{value}" for name, value in self.words)


@dataclass(frozen=True, kw_only=True)
class RunChoice(CheckpointChoice):
    """Speak with a training run's checkpoints, instead of --model."""

    exp_dir: Path | None = None
    """The run. By default exp, if --epoch, --iter or --avg is given. Its export/ stays as it is, and a recipe's outputs
    go to a folder such as EXP_DIR/infer/test-epoch-30-avg-5."""
    given: Given = field(default=frozenset(), compare=False, repr=False)
