"""Measures of a codec's codes: codebook usage, and how well a linear probe predicts the teacher's features."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_RIDGE = 1e-4  # relative to the mean variance. It is needed because a layer may have fewer codes than dimensions


class ProbeScore(NamedTuple):
    explained_variance: float
    cosine: float
    """The mean cosine similarity of the predicted and the true features, after subtracting the training mean."""


def codebook_usage(codes: Tensor, codebook_size: int) -> list[float]:
    """Returns the fraction of the codebook that is used, for each layer of `codes` [layers, frames]."""
    return [len(layer.unique()) / codebook_size for layer in codes]


def probe(fitting: Iterable[tuple[Tensor, Tensor]], held_out: Iterable[tuple[Tensor, Tensor]]) -> ProbeScore:
    """Fits a linear probe from a layer's vectors to the teacher's features, and scores it on held-out audio.

    Each pair is a clip's [frames, dimension] and [frames, width]. The model's own projection would be an unfair
    measure, since a run without distillation never trains it.
    """
    x, y = _joined(fitting)
    x_mean, y_mean = x.mean(dim=0), y.mean(dim=0)
    covariance = (x - x_mean).T @ (x - x_mean)
    covariance.diagonal().add_(_RIDGE * covariance.diagonal().mean() + 1e-12)
    weights = torch.linalg.solve(covariance, (x - x_mean).T @ (y - y_mean))
    x, y = _joined(held_out)
    predicted, true = (x - x_mean) @ weights, y - y_mean
    explained = 1 - (predicted - true).square().sum() / true.square().sum()
    return ProbeScore(float(explained), float(F.cosine_similarity(predicted, true).mean()))


def _joined(clips: Iterable[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    xs, ys = zip(*((x[: len(y)], y[: len(x)]) for x, y in clips), strict=True)
    return torch.cat(xs).double(), torch.cat(ys).double()
