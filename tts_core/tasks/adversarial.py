"""GAN training of a waveform generator, shared by the vocoders and the codec."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tts_core.checkpoint.weights import Weights, load_weights
from tts_core.models.discriminators import DiscriminatorOutput, Discriminators, Family
from tts_core.tasks.config import AdversarialConfig
from tts_core.train.config import OptimConfig
from tts_core.train.task import MODEL, Loss, Metric, Metrics, Role

DISCRIMINATOR = "discriminator"
_FIRST_BIAS = "mpd.discriminators.0.convs.0.bias"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Objective:
    families: Mapping[Family, float]
    """The discriminator families, each with the weight of its losses."""
    loss: Literal["least-squares", "hinge"]
    averaged: bool
    """Whether losses are averaged over a family's sub-discriminators, rather than summed."""
    feature_weight: float

    def logit_loss(self, logits: Tensor, real: bool) -> Tensor:
        """Returns the hinge or least-squares loss of `logits` against the label `real`."""
        logits = logits.float()
        if self.loss == "hinge":
            return F.relu(1 - logits if real else 1 + logits).mean()
        return (logits - float(real)).square().mean()

    def total(self, losses: Mapping[str, list[Tensor]]) -> Tensor:
        reduce = torch.mean if self.averaged else torch.sum
        return torch.stack([weight * reduce(torch.stack(losses[name])) for name, weight in self.families.items()]).sum()


class Adversary:
    """The discriminators and GAN losses of a task.

    The task lists `role` under DISCRIMINATOR, and ends its own `losses` with `yield from adversary.losses(...)`.
    """

    def __init__(
        self,
        objective: Objective,
        config: AdversarialConfig,
        optim: OptimConfig,
        max_steps: int | None = None,
        pretrained: Weights | None = None,
    ) -> None:
        """Builds the discriminators. With `pretrained` weights, their width comes from those and not from `config`."""
        self._objective, self._mel_only_steps = objective, config.mel_only_steps
        self._will_join = max_steps is None or max_steps > config.mel_only_steps
        if not self._will_join:
            log.warning("the run ends within its --mel-only-steps, before the discriminators join")
        self.waiting = False
        """Whether adversarial training has yet to start. The mel error rises when it does, so no earlier model may be
        saved as the best."""
        width = (
            len(pretrained[_FIRST_BIAS]) if pretrained and _FIRST_BIAS in pretrained else config.discriminator_channels
        )
        self.discriminators = Discriminators(objective.families, width)
        if pretrained:
            load_weights(self.discriminators, pretrained, "the pretrained discriminator")
        lr = optim.base_lr if config.discriminator_lr is None else config.discriminator_lr
        self.role = Role(self.discriminators, replace(optim, base_lr=lr), self.discriminators.blocks())

    def losses(
        self, nets: Mapping[str, nn.Module], real: Tensor, fake: Tensor, step: int, own: Tensor, metrics: Metrics
    ) -> Iterator[Loss]:
        """Yields the discriminator loss, and then the generator loss.

        The generator loss is the task's `own` loss plus the adversarial and feature-matching losses against the updated
        discriminators. `real` and `fake` are [batch, samples]. `metrics` are logged with the generator loss.
        """
        self.waiting = self._will_join and step < self._mel_only_steps
        if step >= self._mel_only_steps:
            loss = self._discriminator_loss(nets[DISCRIMINATOR], real, fake.detach())
            yield Loss(DISCRIMINATOR, loss, {"discriminator": Metric(loss, 1)})
            adversarial, feature = self._generator_losses(real, fake)
            own = own + adversarial + self._objective.feature_weight * feature
            metrics = {**metrics, "adversarial": Metric(adversarial, 1), "feature": Metric(feature, 1)}
        yield Loss(MODEL, own, {"loss": Metric(own, 1), **metrics})

    def _discriminator_loss(self, net: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        def loss(both: DiscriminatorOutput) -> Tensor:
            of_real, of_fake = both.logits.chunk(2)
            return self._objective.logit_loss(of_real, real=True) + self._objective.logit_loss(of_fake, real=False)

        outputs = net(torch.cat([real, fake]))  # DDP expects one forward pass per backward pass
        return self._objective.total({name: list(map(loss, family)) for name, family in outputs.items()})

    def _generator_losses(self, real: Tensor, fake: Tensor) -> tuple[Tensor, Tensor]:
        # Bypass DDP and freeze the discriminators: this backward pass must give them no gradient, nor DDP wait for one.
        self.discriminators.requires_grad_(False)
        of_real, of_fake = self.discriminators(real), self.discriminators(fake)
        self.discriminators.requires_grad_(True)
        losses = {
            name: [self._objective.logit_loss(each.logits, real=True) for each in of_fake[name]] for name in of_fake
        }
        distances = {name: list(map(_feature_distance, of_real[name], of_fake[name])) for name in of_fake}
        return self._objective.total(losses), self._objective.total(distances)


def _feature_distance(real: DiscriminatorOutput, fake: DiscriminatorOutput) -> Tensor:
    return torch.stack([F.l1_loss(*pair) for pair in zip(fake.features, real.features, strict=True)]).sum()
