"""The flags that training scripts share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tts_core.base.flags import check_at_least
from tts_core.data.config import DataConfig
from tts_core.runtime.config import LaunchConfig
from tts_core.train.config import OptimConfig, TrainConfig

if TYPE_CHECKING:
    from tts_core.runtime.distributed import World
    from tts_core.train.task import Task


@dataclass(frozen=True, kw_only=True)
class TaskFlags(ABC):
    train: TrainConfig
    data: DataConfig = field(default_factory=DataConfig)
    optim: OptimConfig = field(default_factory=OptimConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)

    @abstractmethod
    def task(self, world: "World") -> "Task[Any]":
        """Builds the task. Import its module inside this method, so that parsing the flags does not import torch."""


@dataclass(frozen=True)
class AdversarialConfig:
    mel_only_steps: int = 0
    """The number of initial updates without the discriminators. These cost a fraction of the later ones."""
    discriminator_channels: int = 32
    """The discriminators' width. 32 is the published one."""
    discriminator_lr: float | None = None
    """The discriminators' learning rate. By default, --base-lr. Both optimizers follow the same schedule."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "mel_only_steps", "discriminator_lr")
        check_at_least(self, 1, "discriminator_channels")
