"""The state from another trainer's checkpoint that lets its training continue here."""

from dataclasses import dataclass

from torch import Tensor

from tts_core.checkpoint.weights import Weights


@dataclass(frozen=True)
class Continuation:
    """The update count, optimizer state and EMA weights at which another trainer stopped."""

    update: int
    moments: dict[str, dict[str, Tensor]]
    """AdamW's `step`, `exp_avg` and `exp_avg_sq`, by our parameter names."""
    ema: Weights | None = None
