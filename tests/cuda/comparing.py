"""Holding a device's results against those of the CPU in float32."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch.overrides import TorchFunctionMode

CPU = torch.device("cpu")


class Difference(NamedTuple):
    name: str
    error: float
    tolerance: float


def difference(name, actual, expected, tolerance):
    """For floats, the norm of the difference over that of `expected`. For integers, the share that differ."""
    assert actual.shape == expected.shape, f"{name} has the shape {actual.shape}, and should have {expected.shape}"
    assert expected.any(), f"{name} is empty or all zeros, so that there is nothing to compare"
    actual, expected = actual.detach().cpu(), expected.detach().cpu()
    if expected.is_floating_point():
        error = (actual.double() - expected.double()).norm() / expected.double().norm()
    else:
        error = (actual != expected).double().mean()
    return Difference(name, float(error), tolerance)


def flat(tensors):
    return torch.cat([each.detach().cpu().flatten() for each in tensors])


def assert_tolerable(differences, record_property):
    """Every error is recorded and shown, also those within their tolerance: runs on a GPU are rare."""
    assert differences
    for name, error, _ in differences:
        record_property(name, error)
    lines = [f"{name}: {error:.2e}, tolerance {tolerance:g}" for name, error, tolerance in differences]
    assert all(each.error <= each.tolerance for each in differences), "; ".join(lines)  # NaN fails too


class HostDraws(TorchFunctionMode):
    """A GPU's generator gives other numbers than the CPU's. In here, all are drawn on the CPU, and dropout is off."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is F.dropout:
            return args[0]
        if func in (torch.rand, torch.randn, torch.randint) and "device" in kwargs:
            return func(*args, **{**kwargs, "device": CPU}).to(kwargs["device"])
        if func in (torch.rand_like, torch.randn_like, torch.multinomial):
            return func(args[0].cpu(), *args[1:], **kwargs).to(args[0].device)
        if func in (torch.Tensor.uniform_, torch.Tensor.normal_):
            return args[0].copy_(func(args[0].cpu(), *args[1:], **kwargs))
        return func(*args, **kwargs)
