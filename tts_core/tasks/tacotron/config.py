"""The flags of a Tacotron recipe's train.py."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tts_core.audio.config import MelName
from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.tasks.config import TaskFlags

MAX_REDUCTION = 16


@dataclass(frozen=True)
class TacotronConfig:
    size: Literal["tiny", "base"] = "base"
    """0.6M parameters, and the 13M of TacotronS."""
    tokens: Path | None = None
    """The corpus's vocabulary. By default, DATA_DIR/lang/tokens.txt, where DATA_DIR is above --manifest-dir."""
    mel: MelName | None = None
    """By default, the one that is stored with the cuts, or else vocos."""
    vocoder: str | None = None
    """The bundle's default vocoder. By default, the published one for its mel, or else griffin-lim."""
    sample_vocoder: str = "griffin-lim"
    """For the speech in TensorBoard."""
    reduction_factor: int = 2
    """Frames that a step of the decoder makes at first. More are quicker to train and to align."""
    final_reduction_factor: int = 1
    reduction_steps: int = 50_000
    """Updates after which the reduction factor drops to the final one."""
    stop_weight: float = 0.01
    guided_attention_weight: float = 0.0
    """Of a loss on attention far from the diagonal. 0 is off."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "reduction_factor", "final_reduction_factor")
        check_at_least(self, 0, "reduction_steps", "stop_weight", "guided_attention_weight")
        if not self.final_reduction_factor <= self.reduction_factor <= MAX_REDUCTION:
            raise UserError(
                f"--reduction-factor must be from --final-reduction-factor ({self.final_reduction_factor}) "
                f"to {MAX_REDUCTION}, not {self.reduction_factor}"
            )

    def reduction_at(self, step: int) -> int:
        """For the update that follows `step` others."""
        return self.reduction_factor if step < self.reduction_steps else self.final_reduction_factor


@dataclass(frozen=True, kw_only=True)
class TacotronTaskConfig(TaskFlags):
    """Every setting of training Tacotron. `TacotronFlags` adds the method that builds the task."""

    model: TacotronConfig = field(default_factory=TacotronConfig)
