"""Mistakes that no test on a CPU would notice. Each stands in for `length_mask` in F5's loss."""

import numpy as np
import torch

from tts_core.models.layers import length_mask

TARGET = "tts_core.models.f5.flow.length_mask"


def range_on_the_cpu(lengths, size):
    return torch.arange(size) < lengths[:, None]


def cpu_tensor_indexed(lengths, size):
    return torch.ones(size + 1, size, dtype=torch.bool).tril(-1)[lengths]


def through_numpy(lengths, size):
    return torch.from_numpy(np.arange(size) < lengths.numpy()[:, None])


def cpu_generator(lengths, size):
    torch.rand(1, device=lengths.device, generator=torch.Generator())
    return length_mask(lengths, size)


def reads_the_longest(lengths, size):
    return length_mask(lengths, max(size, int(lengths.max())))
