"""The dropout and noise that stay on at inference. They are sampled ahead, so that the layers are deterministic."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Generator, Tensor

from tts_core.models.tacotron.architecture import PRENET_DROPOUT, TacotronArchitecture

ATTENTION_NOISE = 2.0
ZONEOUT = 0.1


class StepNoise(NamedTuple):
    """The decoder's random inputs. Each is [batch, width] for one step, or [steps, batch, width]."""

    prenet: Tensor
    """The prenet's scaled dropout masks."""
    zoneout: Tensor
    """The zoneout mask, which is 1 where a unit keeps its previous state."""
    stop: Tensor
    """Uniform numbers for sampling the stop token, one per frame."""
    energy: Tensor
    """Gaussian noise for the attention energies, one value per token."""


class Noise:
    """Samples noise from the global generator, or from one generator per item to be independent of the batch."""

    def __init__(self, arch: TacotronArchitecture, mask: Tensor, generators: Sequence[Generator] | None) -> None:
        """`mask` [batch, tokens] marks the real tokens."""
        self._arch, self._device, (self._batch, self._tokens) = arch, mask.device, mask.shape
        self._items = list(zip(generators, mask.sum(dim=1).tolist(), strict=True)) if generators else None

    def for_tokens(self) -> Tensor:
        """Returns the scaled dropout masks for the encoder's prenet, [batch, tokens, width]."""
        width, rate = 3 * self._arch.prenet_dim, self._arch.encoder_dropout
        if self._items is None:
            return _dropout(torch.rand(self._batch, self._tokens, width, device=self._device), rate)
        drawn = [
            F.pad(torch.rand(tokens, width, generator=generator), (0, 0, 0, self._tokens - tokens))
            for generator, tokens in self._items
        ]
        return _dropout(torch.stack(drawn).to(self._device), rate)

    def for_steps(self, count: int) -> StepNoise:
        widths = [3 * self._arch.prenet_dim, 2 * self._arch.decoder_dim, self._arch.max_reduction]
        if self._items is None:
            uniform = torch.rand(count, self._batch, sum(widths) + self._tokens, device=self._device)
        else:
            drawn = [
                F.pad(torch.rand(count, sum(widths) + tokens, generator=generator), (0, self._tokens - tokens))
                for generator, tokens in self._items
            ]
            uniform = torch.stack(drawn, dim=1).to(self._device)
        prenet, zoneout, stop, energy = uniform.split([*widths, self._tokens], dim=-1)
        normal = torch.special.ndtri(energy.clamp(min=1e-7))
        return StepNoise(_dropout(prenet, PRENET_DROPOUT), (zoneout < ZONEOUT).float(), stop, ATTENTION_NOISE * normal)


def _dropout(uniform: Tensor, rate: float) -> Tensor:
    return (uniform >= rate) / (1 - rate)
