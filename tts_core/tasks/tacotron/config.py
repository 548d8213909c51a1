"""The flags of a Tacotron recipe's train.py."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal

from tts_core.audio.config import MelName
from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.models.tacotron.architecture import PRENET_DROPOUT
from tts_core.tasks.config import TaskFlags

MAX_REDUCTION = 16


@dataclass(frozen=True)
class TacotronConfig:
    size: Literal["tiny", "small", "base"] = "base"
    """The model size: tiny has 0.6M parameters, small 1.6M, and base has the 13M of TacotronS."""
    _: KW_ONLY
    encoder_dropout: float = PRENET_DROPOUT
    """The dropout of the encoder's prenet. Less than the published 0.5 suits a narrow model and a short run."""
    tokens: Path | None = None
    """The corpus's vocabulary. By default, DATA_DIR/lang/tokens.txt, where DATA_DIR is the parent of --manifest-dir."""
    mel: MelName | None = None
    """The mel settings. By default, those stored with the cuts, or else vocos."""
    vocoder: str | None = None
    """The bundle's default vocoder. By default, the published one for its mel, or else mel-fit."""
    sample_vocoder: str = "mel-fit"
    """The vocoder for the audio samples in TensorBoard."""
    reduction_factor: int = 2
    """The initial number of frames per decoder step. A larger one trains faster, and attention aligns sooner."""
    final_reduction_factor: int = 1
    reduction_steps: int = 50_000
    """The number of updates after which the reduction factor drops to the final one."""
    stop_weight: float = 0.01
    guided_attention_weight: float = 0.0
    """The weight of the guided-attention loss, which penalises attention far from the diagonal. 0 is off."""
    duration_guidance_weight: float = 0.0
    """The weight of a loss on attention that is far from the token being spoken. It needs aligned cuts. 0 is off."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "reduction_factor", "final_reduction_factor")
        check_at_least(self, 0, "reduction_steps", "stop_weight", "guided_attention_weight", "duration_guidance_weight")
        if not 0 <= self.encoder_dropout < 1:
            raise UserError(f"--encoder-dropout must be at least 0 and below 1, not {self.encoder_dropout}")
        if not self.final_reduction_factor <= self.reduction_factor <= MAX_REDUCTION:
            raise UserError(
                f"--reduction-factor must be from --final-reduction-factor ({self.final_reduction_factor}) "
                f"to {MAX_REDUCTION}, not {self.reduction_factor}"
            )

    def reduction_at(self, step: int) -> int:
        """Returns the reduction factor to use after `step` completed updates."""
        return self.reduction_factor if step < self.reduction_steps else self.final_reduction_factor


@dataclass(frozen=True, kw_only=True)
class TacotronTaskConfig(TaskFlags):
    """Every setting of training Tacotron. `TacotronFlags` adds the method that builds the task."""

    model: TacotronConfig = field(default_factory=TacotronConfig)
