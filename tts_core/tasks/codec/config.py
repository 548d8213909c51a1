"""The flags of a SpeechTokenizer recipe's train.py."""

from dataclasses import dataclass, field
from typing import Literal

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.models.speech_tokenizer.architecture import CodecArchitecture
from tts_core.tasks.config import AdversarialConfig, TaskFlags


@dataclass(frozen=True)
class CodecConfig:
    crop_duration: float = 3.0
    """The length of a training crop, in seconds. Shorter clips are padded."""
    unquantized_steps: int = 0
    """The number of initial updates in which a new model bypasses the quantizer; at most half of --max-steps."""
    pretrained_model_path: str | None = None
    """The model to fine-tune: a bundle, a tts-core checkpoint, or upstream's weights or trainer checkpoint. Its
    architecture overrides the flags."""
    config: str | None = None
    """The config.json for an upstream checkpoint. By default, the one beside it."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "unquantized_steps", "crop_duration")


@dataclass(frozen=True)
class LossConfig:
    """The loss weights, by default the published ones. The adversarial loss has weight 1, and feature matching 2."""

    waveform_weight: float = 500.0
    mel_weights: tuple[float, float, float, float] = (45.0, 1.0, 1.0, 1.0)
    """The weights of the log-mel L1 losses with windows of 1024, 512, 256 and 128 samples."""
    linear_mel_weight: float = 0.0
    """The weight of a relative error on the same mels without the log. It speeds up a small model's early training."""
    commitment_weight: float = 10.0
    distill_weight: float = 120.0
    """The weight of the semantic distillation loss. At 0, the cuts need no teacher features."""
    distill_type: Literal["d_axis", "t_axis"] = "d_axis"
    """The distillation loss: d_axis compares each dimension over time, and t_axis compares each frame's vector."""
    lambda_sim: float = 1.0
    """With t_axis, the weight of the cosine term beside the L1 term."""

    def __post_init__(self) -> None:
        weights = "waveform_weight", "linear_mel_weight", "commitment_weight", "distill_weight", "lambda_sim"
        check_at_least(self, 0, *weights)
        if not all(0 <= weight < float("inf") for weight in self.mel_weights):
            raise UserError(f"--mel-weights must be at least 0 and finite, not {self.mel_weights}")


@dataclass(frozen=True, kw_only=True)
class CodecTaskConfig(TaskFlags):
    """Every setting of training SpeechTokenizer. `CodecFlags` adds the method that builds the task."""

    arch: CodecArchitecture = field(default_factory=CodecArchitecture)
    """A new model takes --semantic-dimension from the corpus's teacher features, if it has any."""
    codec: CodecConfig = field(default_factory=CodecConfig)
    loss: LossConfig = field(default_factory=LossConfig)
    adversarial: AdversarialConfig = field(default_factory=AdversarialConfig)
