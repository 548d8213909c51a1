"""The interface between the training loop and a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from PIL.Image import Image
from torch import Tensor, nn

from tts_core.checkpoint.bundle import Blueprint
from tts_core.checkpoint.continuation import Continuation
from tts_core.data.crops import Cropping
from tts_core.data.loader import Collate
from tts_core.train.config import OptimConfig

Batch = TypeVar("Batch")
MODEL = "model"
FRAMES = "frames"
"""The name of the metric that counts a batch's unpadded frames. It is logged as frames per second."""


@dataclass(frozen=True)
class Role:
    """A network with its own optimizer."""

    module: nn.Module
    optim: OptimConfig
    blocks: Sequence[nn.Module] = ()
    """The repeated parts, which --compile compiles."""
    hidden_matrices: Sequence[nn.Parameter] = ()
    """The weights that Muon updates. AdamW takes the rest."""
    anchored: Sequence[tuple[Sequence[nn.Parameter], float]] = ()
    """Groups of weights that decay towards their pretrained values, each with the strength of that decay."""


class Metric(NamedTuple):
    """A weighted mean, logged as the sum of totals over the sum of weights, across batches and ranks."""

    total: Tensor | float
    weight: Tensor | float


Metrics = Mapping[str, Metric]


class Loss(NamedTuple):
    role: str
    value: Tensor
    metrics: Metrics


class Audio(NamedTuple):
    samples: Tensor
    sample_rate: int


class Animation(NamedTuple):
    frames: Sequence[Image]


Sample = Audio | Image | Animation | float


class Task(ABC, Generic[Batch]):
    roles: Mapping[str, Role]
    """The networks by name: `model`, which is averaged and exported, and `discriminator` for a GAN."""
    blueprint: Blueprint
    collate: Collate[Batch]
    cropping: Cropping | None = None
    """How the training cuts are cropped, if they are."""
    continuation: Continuation | None = None
    has_fixed_shapes: bool = False
    """Whether nearly all training batches have one shape, for which the blocks are then compiled."""

    @abstractmethod
    def losses(self, nets: Mapping[str, nn.Module], batch: Batch, step: int) -> Iterator[Loss]:
        """Yields one loss per role. The loop updates that role before it asks for the next loss.

        `nets` are the roles' modules, wrapped for distributed training: call each once, for its own loss. Where another
        role's loss needs it, call the raw module, frozen. `step` counts the updates made so far.
        """

    @abstractmethod
    def evaluate(self, batch: Batch) -> Metrics:
        """Returns a validation batch's metrics. The lowest `loss` selects the best checkpoint.

        Without a `loss`, no best checkpoint is saved.
        """

    @property
    def can_be_best(self) -> bool:
        """Returns whether the model in its present state may be saved as best-valid-loss.pt.

        Return False during a phase whose loss is not comparable with later ones, such as a GAN's start without its
        discriminators. Validation then logs every metric but `loss`. All ranks must give the same answer.
        """
        return True

    def samples(self, batch: Batch) -> Mapping[str, Sample]:
        """Returns audio, images or numbers to log, given the first validation batch."""
        return {}
