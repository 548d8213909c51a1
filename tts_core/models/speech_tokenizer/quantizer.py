"""Residual vector quantization (RVQ), with EMA codebooks that are updated from the vectors of all ranks."""

from typing import NamedTuple

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

DECAY = 0.99
DEAD_SHARE = 0.1
"""A code counts as dead, and is replaced, once its usage falls below this fraction of its codebook's mean."""
KMEANS_VECTORS_PER_CODE = 4
_KMEANS_ITERATIONS = 50


class Quantized(NamedTuple):
    """The quantizer's output.

    `total` is the sum of all layers and `first` is the first layer alone. Both are [batch, frames, dimension], with
    straight-through gradients to the input.
    """

    total: Tensor
    first: Tensor
    commitment: Tensor
    """The commitment loss: the mean squared distance from each layer's input to its code."""


class ResidualQuantizer(nn.Module):
    """An RVQ whose state is all in buffers, which it synchronises across ranks by itself."""

    codebooks: Tensor
    sums: Tensor
    counts: Tensor
    gathered: Tensor
    num_gathered: Tensor

    def __init__(self, num_layers: int, size: int, dimension: int) -> None:
        super().__init__()
        self.register_buffer("codebooks", torch.zeros(num_layers, size, dimension))
        self.register_buffer("sums", torch.zeros(num_layers, size, dimension))
        self.register_buffer("counts", torch.zeros(num_layers, size))
        self.register_buffer("gathered", torch.zeros(KMEANS_VECTORS_PER_CODE * size, dimension))
        self.register_buffer("num_gathered", torch.tensor(0))
        self._was_started: bool | None = None
        self.register_load_state_dict_post_hook(ResidualQuantizer._forget_counter)

    @property
    def started(self) -> bool:
        """Returns whether k-means has initialised the codebooks."""
        return bool(self.num_gathered == len(self.gathered))

    def encode(self, x: Tensor) -> Tensor:
        """Encodes `x` [batch, frames, dimension] to the codes of all layers, [layers, batch, frames]."""
        residual, codes = x.detach().float(), []
        for codebook in self.codebooks:
            codes.append(_nearest(residual, codebook))
            residual = residual - codebook[codes[-1]]
        return torch.stack(codes)

    def vectors(self, codes: Tensor, first_layer: int = 0) -> Tensor:
        """Returns the codebook vectors [layers, batch, frames, dimension] of `codes` [layers, batch, frames]."""
        return torch.stack([self.codebooks[first_layer + index, layer] for index, layer in enumerate(codes)])

    def forward(self, x: Tensor, mask: Tensor, may_start: bool = True) -> Quantized:
        """Quantizes `x`, which passes unchanged until the codebooks are initialised.

        Only the frames in `mask` [batch, frames] count for the loss and the codebook updates.
        """
        x = x.float()
        if not self._started_without_waiting():
            if self.training and may_start:
                self._gather(x.detach()[mask])
            return Quantized(x, x, x.new_zeros(()))
        codes = self.encode(x)
        vectors = self.vectors(codes)
        partial_sums = vectors.cumsum(dim=0)
        errors = x - partial_sums  # no straight-through here, or the layers after the first would get no gradient
        commitment = (errors.square().mean(dim=(0, 3)) * mask).sum() / mask.sum()
        if self.training:
            self._update_codebooks((errors.detach() + vectors).flatten(1, 2), codes.flatten(1), mask.flatten().float())
        straight_through = x - x.detach()
        return Quantized(partial_sums[-1] + straight_through, partial_sums[0] + straight_through, commitment)

    def _started_without_waiting(self) -> bool:
        """Returns a cached `started`, since reading the counter synchronises with the GPU.

        The counter is read again only after gathering vectors or loading a state dict. That happens in the next forward
        pass, not in the one that gathers, because the training loop restores the buffers after a trial batch.
        """
        if self._was_started is None:
            self._was_started = self.started
        return self._was_started

    def _forget_counter(self, *_: object) -> None:
        self._was_started = None

    def _gather(self, vectors: Tensor) -> None:
        """Collects vectors for k-means, over several batches if necessary, since it needs more vectors than codes."""
        shares = [vectors[vectors.isfinite().all(dim=1)].cpu()] * _world_size()
        if _world_size() > 1:
            dist.all_gather_object(shares, shares[0])
        vectors, room = torch.cat(shares), self.gathered[int(self.num_gathered) :]
        taken = min(len(vectors), len(room))
        room[:taken] = vectors[torch.arange(taken) * len(vectors) // max(taken, 1)]  # evenly, so from every rank
        self.num_gathered += taken
        self._forget_counter()
        if self.started:
            self._init_with_kmeans()

    def _init_with_kmeans(self) -> None:
        residual = self.gathered.clone()
        for codebook, counts in zip(self.codebooks, self.counts, strict=True):
            codebook.copy_(residual[torch.randperm(len(residual))[: len(codebook)]])
            for _ in range(_KMEANS_ITERATIONS):
                sums, hits = _totals(residual, F.one_hot(_nearest(residual, codebook), len(codebook)).float())
                codebook.copy_(torch.where(hits[:, None] > 0, sums / hits[:, None], codebook))
                counts.copy_(hits)
            residual -= codebook[_nearest(residual, codebook)]
        if _world_size() > 1:  # each rank drew other starting points
            dist.broadcast(self.codebooks, 0)
            dist.broadcast(self.counts, 0)
        self.sums.copy_(self.codebooks * self.counts[..., None])

    def _update_codebooks(self, inputs: Tensor, codes: Tensor, weights: Tensor) -> None:
        """Makes one EMA update of the codebooks, and replaces dead codes.

        `inputs` [layers, n, dimension] and `codes` [layers, n] are each layer's. `weights` [n] is 0 for padding.
        """
        size = self.codebooks.shape[1]
        sums, counts = _totals(inputs, F.one_hot(codes, size) * weights[:, None])
        replacements = inputs[:, torch.multinomial(weights, size, replacement=True)]
        if _world_size() > 1:
            replacements *= (torch.arange(size, device=replacements.device) % _world_size() == dist.get_rank())[:, None]
            for part in (sums, counts, replacements):  # each code's replacement comes from one rank
                dist.all_reduce(part)
        usable = sums.isfinite().all()  # the loop skips such an update, and a NaN here would stay for ever

        sums, counts = self.sums.lerp(sums, 1 - DECAY), self.counts.lerp(counts, 1 - DECAY)
        mean = counts.mean(dim=1, keepdim=True)
        dead = counts < DEAD_SHARE * mean
        counts = torch.where(dead, mean, counts)
        sums = torch.where(dead[..., None], replacements * counts[..., None], sums)
        for buffer, new in ((self.sums, sums), (self.counts, counts), (self.codebooks, sums / counts[..., None])):
            buffer.copy_(torch.where(usable, new, buffer))


def _nearest(x: Tensor, codebook: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return (x.square().sum(dim=-1, keepdim=True) - 2 * x @ codebook.T + codebook.square().sum(dim=1)).argmin(-1)


def _totals(x: Tensor, membership: Tensor) -> tuple[Tensor, Tensor]:
    """Returns each code's sum and count of `x` [..., n, dimension], given one-hot `membership` [..., n, codes]."""
    with torch.autocast(x.device.type, enabled=False):
        return membership.mT @ x, membership.sum(dim=-2)


def _world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1
