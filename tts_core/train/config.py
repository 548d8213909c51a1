"""The training loop's flags."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.config import check_at_least
from tts_core.devices import Dtype
from tts_core.errors import UserError


@dataclass(frozen=True)
class TrainConfig:
    exp_dir: Path = Path("exp")
    """Checkpoints and logs go here. A run that is already there is resumed."""
    num_epochs: int | None = None
    """Training ends at the first of --num-epochs, --max-steps and --max-minutes."""
    max_steps: int | None = None
    """In updates."""
    max_minutes: float | None = None
    """Of training, summed over all resumptions."""
    start_epoch: int = 1
    """Above 1: go back to epoch-(N-1).pt, rather than resume from the newest checkpoint."""
    start_batch: int = 0
    """Above 0: go back to checkpoint-N.pt."""
    accumulate_grad_steps: int = 1
    """Batches an update."""
    dtype: Dtype = "auto"
    """Of the matrix products; weights stay float32. auto is float32 on a CPU, and mixed precision on a GPU."""
    compile: bool = False
    """Compile the model's blocks, unless the run is too short to repay it."""
    seed: int = 42
    oom_check: bool = True
    """Try the largest batch before the first update."""

    save_every_n: int = 5000
    """Updates between checkpoint-N.pt files. 0 saves only at the end of each epoch and of the run."""
    save_every_n_epochs: int = 1
    """Epochs between epoch-N.pt files. Raise it where an epoch takes only seconds."""
    keep_last_k: int = 20
    """checkpoint-N.pt files to keep. 0 keeps all."""
    keep_last_epochs: int = 0
    """epoch-N.pt files to keep. 0 keeps all."""
    average_period: int = 200
    """Updates between the samples that go into model_avg. 0 is off."""
    ema_decay: float = 0.0
    """Keep an exponential moving average too, updated every 10 updates. F5-TTS uses 0.9999. 0 is off."""

    log_interval: int = 50
    valid_interval: int = 5000
    """Updates between validations. There is one at the end, too."""
    sample_interval: int | None = None
    """Updates between spoken samples; by default, as between validations. There is one at the end, too. 0 is off."""
    tensorboard: bool = True
    wandb_project: str | None = None
    """Also log to this Weights & Biases project."""
    wandb_run_name: str | None = None

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_epochs", "max_steps", "start_epoch", "accumulate_grad_steps", "log_interval")
        check_at_least(self, 0, "max_minutes", "start_batch", "save_every_n", "keep_last_k", "keep_last_epochs")
        check_at_least(self, 0, "average_period", "ema_decay", "valid_interval", "sample_interval")
        check_at_least(self, 1, "save_every_n_epochs")
        if self.ema_decay >= 1:
            raise UserError(f"--ema-decay must be below 1, not {self.ema_decay}")
        if self.num_epochs is None and self.max_steps is None and self.max_minutes is None:
            raise UserError("training needs an end: set --num-epochs, --max-steps or --max-minutes")


def is_due(update: int, interval: int) -> bool:
    return interval > 0 and update % interval == 0
