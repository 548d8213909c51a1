"""The part of a foreign checkpoint that lets its training go on here."""

from dataclasses import dataclass

from torch import Tensor

from tts_core.checkpoint.weights import Weights


@dataclass(frozen=True)
class Continuation:
    """Where another trainer left off."""

    update: int
    moments: dict[str, dict[str, Tensor]]
    """AdamW's `step`, `exp_avg` and `exp_avg_sq`, by our parameter names."""
    ema: Weights | None = None
