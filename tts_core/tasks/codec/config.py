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
    """Seconds of a training crop. Shorter clips are padded."""
    unquantized_steps: int = 0
    """Updates at the start in which a new model has no quantizer; at most half of --max-steps."""
    pretrained_model_path: str | None = None
    """Fine-tune: a bundle, a checkpoint of ours, or upstream's weights or trainer file. It keeps its architecture."""
    config: str | None = None
    """The config.json of upstream's file. By default, the one beside it."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "unquantized_steps", "crop_duration")


@dataclass(frozen=True)
class LossConfig:
    """The defaults are the published weights. The adversarial loss has weight 1, and the feature loss 2."""

    waveform_weight: float = 500.0
    mel_weights: tuple[float, float, float, float] = (45.0, 1.0, 1.0, 1.0)
    """Of the log-mel error with windows of 1024, 512, 256 and 128 samples."""
    linear_mel_weight: float = 0.0
    """Of the relative error of the same mels without the log. It speeds up a small model's start."""
    commitment_weight: float = 10.0
    distill_weight: float = 120.0
    """At 0, the cuts need no teacher features."""
    distill_type: Literal["d_axis", "t_axis"] = "d_axis"
    """d_axis compares each dimension's course in time; t_axis compares each frame's vector."""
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
