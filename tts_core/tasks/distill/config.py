"""The flags of tts-core distill."""

from dataclasses import dataclass, field
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.models.f5.ode import SamplingConfig
from tts_core.tasks.config import TaskFlags
from tts_core.tasks.f5.config import SampleConfig
from tts_core.train.config import TrainConfig

MAX_STUDENT_STEPS = 8


@dataclass(frozen=True)
class DistillConfig:
    teacher: str
    """The bundle of an F5 model of text or of semantic tokens. tts-core import-model makes one of a checkpoint."""
    num_steps: int = 1
    """The number of steps in which the student samples, each of one evaluation."""
    teacher_num_steps: int | None = None
    """The --num-steps that the student imitates. By default the teacher's own, or 4 for one with speaker vectors.
    Training takes longer with more."""
    teacher_cfg_strength: float | None = None
    """The --cfg-strength that the student imitates. By default the teacher's own, or 1 for one with speaker vectors."""
    teacher_noise_scale: float | None = None
    """The --noise-scale of both models. By default, the teacher's own."""
    crop_duration: float = 2.5
    """Train an aligned model on random crops of this many seconds. 0 is off."""
    checkpoint_activations: bool = False
    """Recompute the blocks in the backward pass, to save memory."""
    output_dir: Path | None = None
    """The folder in which to write the student's bundle. By default, export/ under --exp-dir."""

    def __post_init__(self) -> None:
        if not 1 <= self.num_steps <= MAX_STUDENT_STEPS:
            raise UserError(f"a student's --num-steps must be from 1 to {MAX_STUDENT_STEPS}, not {self.num_steps}")
        check_at_least(self, 0, "crop_duration")
        self.teacher_sampling()

    def teacher_sampling(self) -> SamplingConfig:
        try:
            return SamplingConfig(
                num_steps=self.teacher_num_steps,
                cfg_strength=self.teacher_cfg_strength,
                noise_scale=self.teacher_noise_scale,
            )
        except UserError as error:
            raise UserError(str(error).replace("--", "--teacher-", 1)) from error


@dataclass(frozen=True, kw_only=True)
class DistillTaskConfig(TaskFlags):
    """Every setting of distillation. `DistillFlags` adds the method that builds the task."""

    model: DistillConfig
    train: TrainConfig = field(
        default_factory=lambda: TrainConfig(
            Path("exp/distill"),
            max_steps=300,
            save_every_n=100,
            save_every_n_epochs=100,
            keep_last_k=2,
            keep_last_epochs=2,
            average_period=0,
        )
    )
    samples: SampleConfig = field(default_factory=SampleConfig)

    @property
    def bundle_dir(self) -> Path:
        return self.model.output_dir or self.train.exp_dir / "export"
