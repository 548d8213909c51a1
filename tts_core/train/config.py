"""The training loop's flags, with learning rates as pure functions of the run's progress."""

import math
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Literal

from tts_core.base.errors import UserError
from tts_core.base.flags import Dtype, Given, check_at_least

_WARMUP_SHARE_OF_TIME = 0.1
"""Under --max-minutes, the warm-up ends by this share of the time, or by its share of the updates if that is more."""


@dataclass(frozen=True)
class TrainConfig:
    exp_dir: Path = Path("exp")
    """Checkpoints and logs go here. A run that is already there is resumed."""
    _: KW_ONLY
    num_epochs: int | None = None
    """The number of epochs. Training ends at the first of --num-epochs, --max-steps and --max-minutes."""
    max_steps: int | None = None
    """The number of optimizer updates after which training ends."""
    max_minutes: float | None = None
    """The minutes of training after which it ends, summed over all resumptions. The LR schedule fits them."""
    start_epoch: int = 1
    """If N is above 1, go back to epoch-(N-1).pt, once: the same command then resumes from the newest checkpoint."""
    start_batch: int = 0
    """If N is above 0, go back to checkpoint-N.pt, once."""
    accumulate_grad_steps: int = 1
    """The number of batches whose gradients are accumulated for each update."""
    dtype: Dtype = "auto"
    """The autocast dtype. Weights stay in float32. auto is float32 on a CPU, and mixed precision on a GPU."""
    compile: bool | None = None
    """Compile the model's blocks with torch.compile, unless the run is too short to benefit. By default, on a GPU."""
    seed: int = 42
    oom_check: bool = True
    """Try the largest batch before the first update, to find out early if it runs out of memory."""

    save_every_n: int = 5000
    """Updates between checkpoint-N.pt files. 0 saves only at the end of each epoch and of the run."""
    save_every_n_epochs: int = 1
    """Epochs between epoch-N.pt files. Raise it where an epoch takes only seconds."""
    keep_last_k: int = 20
    """The number of checkpoint-N.pt files to keep. 0 keeps all. A run keeps its number until this is given again."""
    keep_last_epochs: int = 20
    """The same for epoch-N.pt files. An average over N epochs needs N + 1."""
    average_period: int = 200
    """Updates between the snapshots of the weights that go into model_avg. 0 is off."""
    ema_decay: float = 0.0
    """The decay of an EMA of the weights, which is updated every 10 updates. F5-TTS uses 0.9999. 0 is off."""

    log_interval: int = 50
    valid_interval: int = 5000
    """Updates between validations. There is one at the end, too."""
    sample_interval: int | None = None
    """Updates between audio samples, by default --valid-interval. Samples are also made at the end. 0 is off."""
    tensorboard: bool = True
    wandb_project: str | None = None
    """Also log to this Weights & Biases project."""
    wandb_run_name: str | None = None
    given: Given = field(default=frozenset(), compare=False, repr=False)

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_epochs", "max_steps", "start_epoch", "accumulate_grad_steps", "log_interval")
        check_at_least(self, 0, "max_minutes", "start_batch", "save_every_n", "keep_last_k", "keep_last_epochs")
        check_at_least(self, 0, "average_period", "ema_decay", "valid_interval", "sample_interval")
        check_at_least(self, 1, "save_every_n_epochs")
        if self.ema_decay >= 1:
            raise UserError(f"--ema-decay must be below 1, not {self.ema_decay}")

    def check_end(self) -> None:
        if self.num_epochs is None and self.max_steps is None and self.max_minutes is None:
            raise UserError("training needs an end: set --num-epochs, --max-steps or --max-minutes")


def is_due(update: int, interval: int) -> bool:
    return interval > 0 and update % interval == 0


@dataclass(frozen=True)
class OptimConfig:
    optimizer: Literal["adamw", "adamw8bit", "muon"] = "adamw"
    _: KW_ONLY
    base_lr: float = 1e-4
    """The learning rate at the end of the warm-up."""
    warmup_steps: int = 0
    """Updates over which the learning rate rises from zero."""
    decay_steps: int | None = None
    """Updates after the warm-up over which the learning rate decays. By default, until the run ends."""
    decay: Literal["linear", "cosine", "none"] = "linear"
    final_lr_share: float = 0.0
    """The share of --base-lr at which the decay ends."""
    halve_every: int = 0
    """Also halve the learning rate each time this many updates have been made. 0 is off."""
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.01
    max_grad_norm: float = 1.0
    """Clip the gradient to this norm. 0 is off."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "base_lr", "warmup_steps", "halve_every", "weight_decay", "max_grad_norm")
        check_at_least(self, 1, "decay_steps")
        if not 0 <= self.final_lr_share <= 1:
            raise UserError(f"--final-lr-share must be from 0 to 1, not {self.final_lr_share}")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise UserError(f"--betas must be at least 0 and below 1, not {self.betas}")

    def learning_rate(self, step: int, total_steps: int | None, time_used: float = 0.0) -> float:
        """Returns the learning rate after `step` completed updates, in a run of `total_steps` if that is known.

        `time_used` is the share of --max-minutes that has passed. The schedule follows the updates or the time,
        whichever is further on, so a time limit that the run stays ahead of changes nothing.
        """
        position = max(step, int(time_used * (total_steps or 0)))
        halvings = position // self.halve_every if self.halve_every else 0
        return self.base_lr * self._share_of_base(step, total_steps, time_used) * 0.5**halvings

    def _share_of_base(self, step: int, total_steps: int | None, time_used: float) -> float:
        warmup_time = max(_WARMUP_SHARE_OF_TIME, self.warmup_steps / total_steps if total_steps else 0)
        if step < self.warmup_steps and time_used < warmup_time:
            return max((step + 1) / self.warmup_steps, time_used / warmup_time)
        if self.decay == "none":
            return 1.0
        done = (time_used - warmup_time) / (1 - warmup_time) if time_used > warmup_time else 0.0
        length = self.decay_steps or (total_steps or 0) - self.warmup_steps
        if length > 0:
            # The last update of the decay still has a small nonzero rate, and any later updates keep that rate.
            done = max(done, min(step - self.warmup_steps, length - 1) / length)
        left = 1 - done if self.decay == "linear" else (1 + math.cos(math.pi * done)) / 2
        return self.final_lr_share + (1 - self.final_lr_share) * left
